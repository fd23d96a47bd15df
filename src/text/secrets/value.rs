//! What a value looks like: a secret, or something that only stands where one could.

use super::Params;
use super::name::Name;

/// A shorter value is a count, an initial or a sign.
const LEAST_CHARS: usize = 3;
const LEAST_RANDOM_BYTES: usize = 16;

/// Whether `value` is no secret even in quotes: a variable, a placeholder, a path or a keyword.
pub(super) fn is_harmless(params: &Params, value: &str) -> bool {
    let lower = value.to_lowercase();
    let unit = lower.trim_start_matches(|c: char| c.is_ascii_digit());
    value.chars().count() < LEAST_CHARS
        || !value.contains(char::is_alphanumeric)
        || params.plain_words.iter().any(|word| word == unit)
        || Name::is_bare(params, &lower)
        || is_variable(params, value)
        || is_placeholder(&lower)
        || is_place(value)
        || is_version_range(value)
}

/// `$TOKEN`, `${{ secrets.X }}`, `%PW%`, `{token}`, `API_TOKEN`, or a password's hash, `$2b$…`.
fn is_variable(params: &Params, value: &str) -> bool {
    let is_name = |name: &str| {
        !mixes(name) || name.contains(['_', '$']) || !name.contains(char::is_lowercase)
    };
    let is_shouted = value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    value.strip_prefix('$').is_some_and(is_name)
        || ["${", "$(", "{{", "#{", "%(", "%s"].iter().any(|opening| value.starts_with(opening))
        || [('{', '}'), ('%', '%'), ('@', '@')]
            .iter()
            .any(|&(opening, closing)| value.starts_with(opening) && value.ends_with(closing))
        || (is_shouted && (value.contains('_') || Name::new(params, value).is_some()))
}

/// `<token>`, `[REDACTED]`, `xxxx`, `sk-...` or `your-key-here`.
fn is_placeholder(lower: &str) -> bool {
    let has_word = |wanted: &[&str]| {
        lower.split(|c: char| !c.is_alphanumeric()).any(|word| wanted.contains(&word))
    };
    (lower.starts_with(['<', '[', '(']) && (lower.contains(['>', ']', ')']) || !mixes(lower)))
        || ["...", "…", "***", "[redacted]", "&lt;"].iter().any(|gap| lower.contains(gap))
        || lower
            .rsplit(['-', '_'])
            .next()
            .is_some_and(|end| end.len() > 2 && end.bytes().all(|byte| byte == b'x'))
        || (!mixes(lower) && has_word(&["your", "here", "example", "placeholder"]))
}

/// A path or an address, which says where the secret is.
fn is_place(value: &str) -> bool {
    let is_rooted = ["/", "./", "../", "~/", "arn:", "env:", "file:", "vault:", "sha256:"]
        .iter()
        .any(|root| value.starts_with(root))
        || value.get(1..3) == Some(":\\")
        || value.contains("://");
    let is_relative =
        value.contains('/') && !value.contains(|c: char| c.is_ascii_digit() || c.is_uppercase());
    (is_rooted || is_relative)
        && !(value.starts_with('/') && (is_random(value) || value.contains(['+', '='])))
}

/// Whether an unquoted value reads as a variable, a field or a type of a program.
pub(super) fn is_code(params: &Params, value: &str) -> bool {
    let words = words(value);
    let is_known = |word: &String| params.code_words.contains(word) || Name::is_bare(params, word);
    let count = words.iter().filter(|word| word.starts_with(char::is_alphabetic)).count();
    is_identifier(value)
        && !is_random(value)
        && (words.last().is_some_and(is_known)
            || (count > 1 && words.first().is_some_and(is_known)))
}

/// `os.environ` or `cfg.pw`.
pub(super) fn is_field(params: &Params, value: &str) -> bool {
    value
        .split_once('.')
        .is_some_and(|(owner, _)| is_code(params, owner) || Name::is_bare(params, owner))
}

/// `SuperSecret` and `MyPassword` read like types, and are passwords.
pub(super) fn is_boast(value: &str) -> bool {
    words(value)
        .first()
        .is_some_and(|first| ["super", "my", "top", "very"].contains(&first.as_str()))
}

/// `^9.0.2`, as behind the name of a package such as `jsonwebtoken`.
fn is_version_range(value: &str) -> bool {
    let version = value.trim_start_matches(['^', '~', '>', '<', '=']);
    let numbers = version.split(['-', ' ', ',']).next().unwrap_or_default();
    numbers.contains('.')
        && numbers.split('.').all(|part| part == "x" || part == "*" || part.parse::<u16>().is_ok())
}

/// Whether a program could name a variable or a field so.
pub(super) fn is_identifier(value: &str) -> bool {
    let plain = value
        .trim_start_matches(['&', '*', '@', ':'])
        .replace("->", ".")
        .replace("::", ".")
        .replace("?.", ".");
    !plain.starts_with(|c: char| c.is_ascii_digit())
        && plain
            .trim_end_matches(['!', '?'])
            .chars()
            .all(|c| c.is_alphanumeric() || "_.".contains(c))
}

/// The words of an identifier in lower case. A run of digits is a word of its own.
pub(super) fn words(identifier: &str) -> Vec<String> {
    let chars: Vec<_> = identifier.chars().collect();
    let is_same_word = |a: &char, b: &char| {
        (a.is_alphabetic() && b.is_alphabetic() && !(a.is_lowercase() && b.is_uppercase()))
            || (a.is_numeric() && b.is_numeric())
    };
    let runs = chars.chunk_by(is_same_word).filter(|run| run[0].is_alphanumeric());
    runs.map(|run| run.iter().flat_map(|c| c.to_lowercase()).collect()).collect()
}

/// Whether it has both a letter and a digit.
pub(super) fn mixes(value: &str) -> bool {
    value.contains(char::is_alphabetic) && value.contains(|c: char| c.is_ascii_digit())
}

/// Whether it changes between capitals, small letters and digits more often than any name does.
pub(super) fn is_random(value: &str) -> bool {
    let class = |byte: u8| (byte.is_ascii_uppercase(), byte.is_ascii_digit());
    let kept: Vec<_> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let changes = kept.windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count();
    let capitals = kept.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    kept.len() >= LEAST_RANDOM_BYTES
        && 100 * changes >= 45 * kept.len()
        && 4 * capitals >= kept.len()
}
