//! What the guard makes of a shell line: the commands that it would run, and the files that it would write.

use std::path::Path;

use proptest::prelude::*;
use serde_json::json;

use crate::sandbox::{Output, Sandbox, seeded};

const FILES: [&str; 10] = [
    "schema/applied/001.sql",
    "schema/applied/002.sql",
    "schema/next/003.sql",
    "lib/wire.gen.rs",
    "lib/main.rs",
    "poetry.lock",
    "tools/poetry.lock",
    "out/log.txt",
    "fix.patch",
    "node_modules/.bin/knex",
];

/// Asserts that exactly the lines of `stopped` are stopped, under a rule with these options.
#[track_caller]
fn assert_stops(options: &str, stopped: &[&str], passed: &[&str]) {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    for name in FILES {
        sandbox.write_home(
            &format!("work/{name}"),
            "--- a/poetry.lock\n+++ b/poetry.lock\n@@ -1 +1 @@\n-a\n+b\n",
        );
    }
    sandbox.run(&format!("brain teach Mind {options}")).ok();
    let is_stopped = |line: &&&str| stops(&sandbox, &project, line);
    let missed: Vec<_> = stopped.iter().filter(|line| !is_stopped(line)).collect();
    let blocked: Vec<_> = passed.iter().filter(is_stopped).collect();
    assert_eq!((missed, blocked), (vec![], vec![]));
}

fn stops(sandbox: &Sandbox, project: &Path, line: &str) -> bool {
    let call = json!({ "session_id": "s", "cwd": project, "tool_name": "Bash", "tool_input": { "command": line } });
    let output =
        Output::of(&mut sandbox.command("hook pretool-host-backup"), call.to_string().as_bytes());
    assert_eq!(output.stderr, "");
    output.reply()["hookSpecificOutput"]["permissionDecision"] == "deny"
}

#[test]
fn a_command_is_found_wherever_the_shell_would_run_it() {
    assert_stops(
        "--forbid-command yarn",
        &[
            "make || yarn",
            "ls | yarn &",
            "case $1 in a) ls;; *) yarn add x;; esac",
            "while true; do yarn; done",
            "[[ -n $(yarn -v) ]]",
            "echo \"${V:-$(yarn -v)}\"",
            "echo \"now `yarn -v`\"",
            "cat <<EOF\n$(yarn -v)\nEOF",
            "diff <(yarn list) a",
            "setup() { yarn; }; setup",
            "for tool in make yarn; do $tool build; done",
            "PM=yarn; \"$PM\" install",
            "\\yarn; true",
            "y'ar'n",
            "sudo -u ci env -i A=1 nice -n 5 timeout -s 9 10 yarn",
            "eval \"yarn add\" x",
            "trap 'yarn clean' EXIT",
            "bash -o pipefail -ec 'sh -c \"yarn\"'",
            "bash <<'EOF'\nyarn\nEOF",
            "echo 'yarn install' | sh",
            "npx yarn",
            "git rebase -x 'yarn test' main",
            "find . -name none -exec yarn {} +",
            "xargs -P 4 yarn < list",
            "python3 - <<'PY' 2>&1 | yarn\nprint(1)\nPY",
            "git commit -m \"$(cat <<'EOF'\n1) It's \"done\nEOF\n)\"; yarn",
            "if true; then yarn add 'x",
            "sh -c \"yarn",
        ],
        &[
            "echo yarn; which yarn; command -v yarn; type yarn",
            "ls # yarn",
            "echo '$(yarn)' \"\\$(yarn)\"",
            "cat <<'EOF'\n$(yarn)\nEOF",
            "cat > a.md <<EOF\nyarn\nEOF",
            "git commit -m \"$(cat <<'EOF'\n1) Drop `yarn`, it's slow\nyarn\nEOF\n)\"",
            "body=$(cat <<'EOF'\n) yarn '\nEOF\n); echo \"$body\"",
            "unused() { yarn; }",
            "ssh ci yarn; docker run img yarn",
            "bash -n yarn",
            "PM=yarn make; cat yarn.lock",
        ],
    );
}

#[test]
fn flags_count_in_any_spelling_and_values_do_not() {
    assert_stops(
        "--forbid-command 'git clean -fd' --forbid-command 'docker compose down -v' --forbid-command 'cargo publish' \
         --forbid-command 'kubectl delete -n prod' --forbid-command 'find -delete' --forbid-command 'acme drop' \
         --forbid-command 'git commit -n' --forbid-command 'git checkout -- .'",
        &[
            "git clean -d -x -f",
            "git --git-dir .git clean -xdf",
            "docker --context a compose -f b.yml down --rmi all -v",
            "cargo +nightly --color never publish",
            "kubectl -n prod delete pod a",
            "kubectl delete pod a -n=prod",
            "find out -type f -delete",
            "acme --profile live drop",
            "git commit -nm wip",
            "git checkout -- .",
        ],
        &[
            "git clean -n -d",
            "git clean -f -- -d",
            "git clean -f -e -d",
            "docker compose down; docker run -v a:b img",
            "cargo test publish",
            "kubectl -n dev delete pod prod",
            "find . -maxdepth 1 -type d -ls",
            "acme list drop",
            "git commit -m -n",
            "git commit -mn",
            "git checkout -- lib",
        ],
    );
}

#[test]
fn a_write_is_found_by_any_program_and_any_way_to_name_the_file() {
    assert_stops(
        "--forbid-path schema/applied/ --forbid-path *.gen.rs --forbid-path /poetry.lock",
        &[
            "ls 2> schema/applied/err",
            "ls &>> poetry.lock",
            "{ cd out; ls; } > poetry.lock",
            "pushd schema/applied && touch 9.sql; popd",
            "rm schema/{next,applied}/001.sql",
            "F=poetry.lock; rm \"$PWD/$F\"",
            "files=(out/log.txt poetry.lock); rm \"${files[@]}\"",
            "cd \"$(git rev-parse --show-toplevel)/schema\" && rm -r applied",
            "rm ~/work/poetry.lock",
            "rm -rf lib",
            "rm -r ./*",
            "mv schema out",
            "cp -r tools/. .",
            "rsync -a schema/next/ schema/applied",
            "cp -t schema/applied out/log.txt",
            "sed -i '' -e s/a/b/ lib/*",
            "awk -i inplace 1 poetry.lock",
            "sort -o poetry.lock a",
            "curl -sSLo poetry.lock https://example.invalid",
            "tar -xzf a.tgz -C schema/applied",
            "chmod -x lib/wire.gen.rs",
            "find . -name '*.sql' -delete",
            "find lib -type f -exec sed -i s/a/b/ {} +",
            "find . -name '*.gen.rs' -print0 | sort -z | xargs -0 rm",
            "ls lib/*.rs | while read -r f; do rm \"$f\"; done",
            "for f in $(find schema -type f); do : > $f; done",
            "grep -rl a schema/applied | xargs sed -i s/a/b/",
            "sh -c 'rm \"$1\"' _ poetry.lock",
            "git restore --staged --worktree poetry.lock",
            "git checkout main schema",
            "git apply fix.patch",
            "patch -p1 < fix.patch",
            "echo \"it's > poetry.lock",
        ],
        &[
            "cat poetry.lock > /dev/null 2>&1",
            "cd out; ls > poetry.lock",
            "cd \"$(mktemp -d)\" && touch poetry.lock",
            "cp poetry.lock \"$TMPDIR/poetry.lock\"",
            "cp poetry.lock /tmp/wire.gen.rs",
            "rm tools/poetry.lock",
            "rm -f schema/* *.gen.rs",
            "cp -r schema out/",
            "rsync -an schema/next/ schema/applied",
            "mkdir -p schema/applied",
            "sed s/a/b/ poetry.lock; perl -Mstrict -ne print poetry.lock",
            "gzip -c poetry.lock > out/a.gz",
            "tar -czf out/a.tgz schema/applied",
            "find . -name '*.txt' -delete",
            "find . -name '*.sql' -not -path '*/applied/*' -exec rm {} +",
            "find . -path ./schema/applied -prune -o -name '*.sql' -exec rm {} \\;",
            "find schema -type f | xargs wc -l",
            "find schema/applied -type f -exec cp {} out \\;",
            "git restore --staged poetry.lock; git rm --cached poetry.lock",
            "git checkout -b schema",
            "git apply --check fix.patch",
        ],
    );
}

#[test]
fn an_option_that_no_row_lists_may_or_may_not_take_a_value() {
    assert_stops(
        "--forbid-command 'npm publish' --forbid-command 'dbtool wipe' --forbid-command 'git push' --forbid-command 'docker compose down' --forbid-command 'knex seed' --forbid-command 'sudo apt'",
        &[
            "npm --otp 1234 publish",
            "dbtool -H db -P 5 wipe",
            "dbtool --fast wipe",
            "docker compose --ansi never down",
            "python3.13 -m dbtool wipe",
            "conda run -n a npx dbtool@2 wipe",
            "cd lib && pnpm knex seed",
        ],
        &[
            "npm --silent run publish",
            "dbtool --no-color show wipe",
            "git -P stash push",
            "sudo -E grep apt log",
            "pnpm dbtool wipe",
        ],
    );
}

#[test]
fn files_that_a_search_lists_or_a_copy_leaves_out() {
    assert_stops(
        "--forbid-path '*.gen.rs' --forbid-path /out/ --forbid-path /etc/o2b-test",
        &[
            "grep -rl poetry . | xargs sed -i s/a/b/",
            "sed -i s/a/b/ $(rg -l poetry lib)",
            "git ls-files '*.rs' | xargs rm",
            "rsync -a lib/ copy/",
            "tar xzf a.tgz -C out",
            "tar czf out/a.tgz lib",
            "zip -r out/a.zip lib",
            "mkdir -p out/new",
            "echo a | sudo tee /etc/o2b-test",
        ],
        &[
            "grep -rl wombat lib | xargs sed -i s/a/b/",
            "grep -rl --include=main.rs poetry lib | xargs sed -i s/a/b/",
            "git ls-files '*.sql' | xargs rm",
            "rsync -a --exclude '*.gen.rs' lib/ copy/",
            "scp lib/wire.gen.rs host:lib/wire.gen.rs",
            "zip -r a.zip out",
            "touch /out/a",
        ],
    );
}

#[test]
fn no_line_stalls_the_hook_or_hides_a_command_behind_its_size() {
    let lines = [
        format!("{}yarn{}", "$(".repeat(1500), ")".repeat(1500)),
        format!("{} yarn", "( ".repeat(100_000)),
        format!("{} yarn", "if ".repeat(4000)),
        format!("echo {}; yarn", "{a,".repeat(60)),
        format!("echo {}; yarn", "{a,b}".repeat(200)),
        format!("x=ab; {} yarn", "x=$x$x; ".repeat(200)),
        format!(
            "{} true; {} yarn",
            "for a in 1 2 3 4 5 6 7 8; do ".repeat(30),
            "done; ".repeat(30)
        ),
        format!("{}true; yarn", "sudo ".repeat(5000)),
        "f() { g; g; }; g() { f; f; }; f; yarn".to_owned(),
        format!("echo {}; yarn", "x".repeat(3_000_000)),
    ];
    assert_stops("--forbid-command yarn", &lines.each_ref().map(String::as_str), &[]);
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn any_soup_of_syntax_is_answered_and_hides_no_earlier_line(
        soups in prop::collection::vec(prop::collection::vec(prop::sample::select(&[
            "$(", ")", "(", "${", "}", "{", "`", "'", "\"", "\\", "\n", ";", "&&", "|", "<<E", "E", ">", "<", "$x", "=", "*", "..", ",",
            " ", " ", " ", "界", "-", "--", "-界i", "for x in", "do", "done", "if", "then", "fi", "cd", "read", "find", "-exec", "!", "xargs",
            "sh -c", "sed -i", "mv", "printf", "patch", "[[", "]]", "$((", "~", "/", "#",
        ][..]), 0..40), 10),
    ) {
        let lines: Vec<_> = soups.iter().enumerate().map(|(number, soup)| format!("yarn {number}\n{}", soup.join(""))).collect();
        assert_stops("--forbid-command yarn", &lines.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
    }
}
