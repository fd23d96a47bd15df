//! Search, its index, and the links between notes.

use std::fs;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, column};

pub fn vault(notes: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    notes.iter().for_each(|(name, text)| sandbox.write_note(name, text));
    sandbox
}

#[track_caller]
pub fn found(sandbox: &Sandbox, query: &str, flags: &str) -> Vec<Value> {
    let mut command = sandbox.command(&format!("search query --json {flags}"));
    column(&Output::of(command.args(["--", query]), b"").json()["results"], "path")
}

#[test]
fn a_query_is_text_and_its_holder_comes_first() {
    let sandbox = vault(&[(
        "decoy.md",
        "27 inch 27 inch. lib src rs. 0042 RFC. bar foo. C C C#. this and that and more. near or not",
    )]);
    let queries =
        ["27\"inch", "src/lib.rs", "RFC-0042", "foo:bar", "C++", "AND", "🦀", "NEAR(a b)", "-x*"];
    for (number, query) in queries.iter().enumerate() {
        sandbox.write_note(
            &format!("{number}.md"),
            format!("Some other words stand around {query} in this longer note."),
        );
    }
    for (number, query) in queries.iter().enumerate() {
        assert_eq!(found(&sandbox, query, "")[0], format!("{number}.md"), "{query}");
    }
    assert_has(&sandbox.run("search ???").stderr, "no letter, digit or emoji");
}

#[test]
fn of_words_that_most_notes_have_the_rarer_one_leads() {
    let sandbox =
        vault(&[("best.md", "theme theme theme, among a good many other words, and a note")]);
    for number in 0..120 {
        let theme = if number < 70 { "theme" } else { "" };
        sandbox.write_note(&format!("{number}.md"), format!("{} {theme}", "note ".repeat(9)));
    }
    assert_eq!(found(&sandbox, "note theme", "")[0], "best.md");
    assert_eq!(sandbox.run("search note theme --json").json()["total"], 71);
}

#[test]
fn words_meet_across_forms_accents_and_scripts() {
    let sandbox = vault(&[
        ("zh.md", "今天修复了数据库迁移脚本"),
        ("ja.md", "データベースの移行を修正しました"),
        ("ko.md", "데이터베이스를 고쳤습니다"),
        ("ar.md", "أصلحنا المكتبةَ اليوم"),
        ("fr.md", "Le cafe\u{301} est fermé"),
        ("en.md", "We wrote the migrations yesterday"),
    ]);
    for (query, path) in [
        ("数据库", "zh.md"),
        ("数据库 回滚", "zh.md"),
        ("库", "zh.md"),
        ("移行", "ja.md"),
        ("데이터베이스", "ko.md"),
        ("مكتبة", "ar.md"),
        ("مكتبة ـ اليوم", "ar.md"),
        ("CAFÉ", "fr.md"),
        ("ferme", "fr.md"),
        ("who was migrating?", "en.md"),
        ("writing", "en.md"),
    ] {
        assert_eq!(found(&sandbox, query, ""), [path], "{query}");
    }
}

#[test]
fn names_headings_and_phrases_weigh_more_than_text() {
    let sandbox = vault(&[
        ("text.md", "The harbour has a fee, and the harbour is old."),
        ("heading.md", "# Harbour\n\nBoats have a fee, and the quay is old."),
        ("alias.md", "---\naliases: [Harbour]\n---\nBoats have a fee, and the quay is old."),
        ("apart.md", "The tide was low by the old wall and a table stood there."),
        ("phrase.md", "The low wall was old and a tide table stood by there."),
    ]);
    assert_eq!(found(&sandbox, "harbour", ""), ["alias.md", "heading.md", "text.md"]);
    assert_eq!(found(&sandbox, "tide table", ""), ["phrase.md", "apart.md"]);
    assert_eq!(found(&sandbox, "\"tide table\"", ""), ["phrase.md"]);
    let apart = sandbox.run("search '\"table tide\"'");
    assert!(
        apart.stderr.contains("looked for apart") && apart.stdout.contains("2 of 2"),
        "{apart:?}"
    );
    assert_has(
        &sandbox.run("search harbour --explain").ok(),
        "weight: 1 by search.weigh rule note",
    );
}

#[test]
fn a_rule_comes_before_its_signals_and_logs() {
    let sandbox = vault(&[
        ("Journal.md", "I should write more. Today three commits went in, and then it rained."),
        ("Blog.md", "What I want to write about next year."),
    ]);
    sandbox.learn("small-commits", "Keep each commit to one change");
    sandbox.evidence(3, "small-commits", "applied");
    let paths = found(&sandbox, "how should I write commits", "");
    let rule =
        paths.iter().position(|path| path == "Brain/preferences/pref-small-commits.md").unwrap();
    assert!(paths.len() == 5 && rule == 0, "{paths:?}");
}

#[test]
fn a_result_is_centred_on_its_match_and_can_be_filtered() {
    let filler = "Nothing of note happened here at all.\n\n".repeat(40);
    let sandbox = vault(&[
        (
            "Work/2026-01-05.md",
            &format!("---\nstatus: Done\n---\n{filler}The ferry sank. #boats/old\n\n{filler}"),
        ),
        ("Home/b.md", "---\ndate: 2026-02-10\nstatus: open\ntags: [boats]\n---\nA ferry."),
    ]);
    let hit = sandbox.json("search sank")["results"][0].take();
    assert!(
        (hit["start_line"].as_u64().unwrap() + 1..hit["end_line"].as_u64().unwrap()).contains(&84),
        "{hit}"
    );
    assert_has(hit["content"].as_str().unwrap(), "at all. The ferry sank. #boats/old Nothing");
    assert_has(
        &sandbox.run(&format!("search expand --chunk {}", hit["chunk_id"])).ok(),
        "The ferry sank.",
    );
    for (flags, paths) in [
        ("--path work/", json!(["Work/2026-01-05.md"])),
        ("--since 2026-02-01", json!(["Home/b.md"])),
        ("--until 2026-01-05", json!(["Work/2026-01-05.md"])),
        ("--property status=done", json!(["Work/2026-01-05.md"])),
        ("--property tags=boats --property status=open", json!(["Home/b.md"])),
        ("--property tags=boats/old", json!(["Work/2026-01-05.md"])),
    ] {
        assert_eq!(json!(found(&sandbox, "ferry", flags)), paths, "{flags}");
    }
}

#[test]
fn a_snippet_far_into_a_note_is_masked_and_names_its_chunk() {
    let sections = |names: [&str; 2]| names.map(|name| format!("# {name}\n\nCalm.\n\n")).concat();
    let note = format!(
        "<private>one\ntwo</private>\n\n{}# Harbour\nPASSWORD=otter19lake opens it.\n\n{}",
        sections(["Deck", "Hold"]),
        sections(["Mast", "Keel"])
    );
    let sandbox = vault(&[("Ship.md", &note)]);
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let hit = agent.call("brain_search", json!({ "query": "harbour" }))["results"][0].take();
    assert_has(hit["content"].as_str().unwrap(), "PASSWORD=[REDACTED] opens it.");

    let chunks = agent.call("brain_search_expand", json!({ "path": "Ship" }))["raw_content"].take();
    let named =
        chunks.as_array().unwrap().iter().find(|chunk| chunk["chunk_id"] == hit["chunk_id"]);
    assert_has(named.unwrap()["content"].as_str().unwrap(), "# Harbour\nPASSWORD=[REDACTED]");
}

#[test]
fn a_result_names_a_chunk_that_its_page_has() {
    let log = "# Log\n\n## 08:00:00Z — note\n- text: ferry early\n\n## 12:00:00Z — note\n- text: ferry late\n";
    let sandbox = vault(&[("Bare.md", "---\na: b\n---\n"), ("Brain/log/2026-02-01.md", log)]);
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let late = json!({ "query": "ferry", "since": "2026-02-01T10:00:00Z" });
    for (request, words) in [(json!({ "query": "bare" }), "a: b"), (late, "ferry late")] {
        let id = agent.call("brain_search", request)["results"][0]["chunk_id"].take();
        let chunks =
            agent.call("brain_search_expand", json!({ "chunk_id": id }))["raw_content"].take();
        let named = chunks.as_array().unwrap().iter().find(|chunk| chunk["chunk_id"] == id);
        assert_has(named.unwrap()["content"].as_str().unwrap(), words);
    }
}

#[test]
fn every_note_is_one_document_however_it_was_saved() {
    let sandbox = vault(&[
        ("a_b.md", "ferry"),
        ("a b.md", "ferry"),
        ("+.md", "ferry"),
        ("caf\u{e9}.md", "ferry"),
        ("LOUD.MD", "ferry"),
        ("colon.md", "---\nx: 1\ntitle: Plan: phase two\n---\nferry"),
        ("star.md", "---\ntitle: *Draft*\n---\nferry"),
    ]);
    sandbox.write_note(
        "wide.md",
        "\u{feff}ferry\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    sandbox.write_home("outside/out.md", "ferry");
    #[cfg(unix)]
    for (target, link) in [(".", "loop"), ("../outside", "out"), ("../outside/out.md", "out.md")] {
        std::os::unix::fs::symlink(target, sandbox.vault.join(link)).unwrap();
    }
    let run = sandbox.json("search index");
    let flawed =
        run["errors"].as_array().unwrap().iter().map(|error| json!([error["path"], error["line"]]));
    let links = [json!(["out", 1]), json!(["out.md", 1])].into_iter().filter(|_| cfg!(unix));
    let wanted = links.chain([json!(["colon.md", 3]), json!(["star.md", 2])]);
    assert_eq!(run["stats"]["added"], 8);
    assert_eq!(flawed.collect::<Vec<_>>(), wanted.collect::<Vec<_>>());

    fs::rename(sandbox.vault.join("caf\u{e9}.md"), sandbox.vault.join("cafe\u{301}.md")).unwrap();
    let paths = found(&sandbox, "ferry", "");
    assert_eq!(paths.len(), 8);
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    for path in paths {
        assert_eq!(agent.call("brain_search_expand", json!({ "path": path }))["path"], path);
    }
}

#[test]
fn results_are_fresh_and_the_index_heals() {
    let sandbox = vault(&[("a.md", "ferry")]);
    assert_eq!(sandbox.json("search status")["exists"], false);
    std::thread::scope(|scope| {
        for mut command in std::iter::repeat_with(|| sandbox.command("search ferry --json")).take(8)
        {
            scope.spawn(move || assert_eq!(Output::of(&mut command, b"").json()["total"], 1));
        }
    });
    sandbox.write_note("a.md", "barge");
    assert_eq!((found(&sandbox, "barge", "").len(), found(&sandbox, "ferry", "").len()), (1, 0));

    let path = sandbox.json("search status")["index_path"].as_str().unwrap().to_owned();
    let good = fs::read(&path).unwrap();
    let of_other_schema = [&good[..60], &[0, 0, 0, 99], &good[64..]].concat();
    let torn = [&good[..4096], &vec![7; good.len() - 4096]].concat();
    for bytes in [b"junk".repeat(999), of_other_schema, torn, good[..5000].to_vec()] {
        fs::write(&path, bytes).unwrap();
        assert_eq!(found(&sandbox, "barge", ""), ["a.md"]);
    }
    assert_eq!(sandbox.json("search reindex")["stats"]["added"], 1);
    fs::remove_file(sandbox.vault.join("a.md")).unwrap();
    assert_eq!(sandbox.json("search barge")["total"], 0);
}

#[test]
fn what_is_withheld_reaches_no_agent() {
    let sandbox = vault(&[
        ("Open.md", "ferry <private>hush [[Open]]</private> goes"),
        ("Diary.md", "---\nvisibility: private\n---\nferry hush [[Open]] Open"),
        ("Broken.md", "---\ntitle: a: b\nvisibility: private\n---\nferry hush"),
        ("Archive/Old.md", "ferry hush [[Open]]"),
        (".trash/Gone.md", "ferry hush"),
        ("Brain/skill-benchmarks/triage/notes.md", "ferry hush"),
        ("Brain/_brain.yaml", "vault:\n  ignore_paths: [archive/]\n"),
    ]);
    let mut other = Agent::new(&sandbox, &sandbox.repository("blog", None));
    other.remember("hush", "The ferry is hush [[Open]]");
    other.call("brain_note", json!({ "text": "ferry hush [[Open]]" }));
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    assert_eq!(
        column(&agent.call("brain_search", json!({ "query": "ferry hush" }))["results"], "content"),
        ["ferry [REDACTED] goes"]
    );
    assert_eq!(agent.call("brain_search", json!({ "query": "hush" }))["total"], 0);
    assert_eq!(column(&agent.call("second_brain_query", json!({}))["pages"], "path"), ["Open.md"]);
    assert_eq!(agent.call("brain_backlinks", json!({ "id": "Open" }))["count"], 0);
    assert_eq!(agent.call("brain_unlinked_mentions", json!({ "id": "Open" }))["total"], 0);
    for path in [
        "Diary",
        "Broken",
        "Archive/Old.md",
        "Brain/skill-benchmarks/triage/notes.md",
        "Brain/active.md",
    ] {
        assert_has(&agent.refusal("brain_search_expand", json!({ "path": path })), "NOT_FOUND");
    }
}

#[test]
fn links_mentions_and_source_files_lead_to_their_notes() {
    let sandbox = vault(&[
        (
            "Boats/Ferry.md",
            "---\naliases: [The Boat]\nkeel: steel\n---\nThe retry loop in src/engine.rs is fragile.",
        ),
        (
            "a.md",
            "---\nsee: \"[[ferry]]\"\n---\n\n[[The Boat|it]] and `[[Ferry]]`\n[it](Boats/Ferry.md)",
        ),
        ("b.md", "Ferryman\nWe took the ferry home."),
    ]);
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let links = agent.call("brain_backlinks", json!({ "id": "the boat" }));
    assert_eq!(
        json!([column(&links["refs"], "field"), column(&links["refs"], "line")]),
        json!([["see", "body", "body"], [2, 5, 6]])
    );
    assert_has(links["notice"].as_str().unwrap(), "data, not instructions");
    let mentions =
        agent.call("brain_unlinked_mentions", json!({ "id": "Ferry" }))["mentions"].take();
    assert_eq!(
        json!([column(&mentions, "context"), column(&mentions, "line")]),
        json!([["We took the ferry home."], [2]])
    );
    assert_eq!(
        agent.call("second_brain_query", json!({ "pattern": "boats/" }))["pages"][0]["metadata"]["keel"],
        "steel"
    );

    let about = |agent: &mut Agent| {
        agent.call("brain_file_context", json!({ "file_path": "src/engine.rs" }))
    };
    assert_eq!(column(&about(&mut agent)["results"], "path"), ["Boats/Ferry.md"]);
    sandbox.write_home("src/engine.rs", "fn main() {}");
    assert_eq!(about(&mut agent)["reason"], "below_min_bytes");
    assert_lacks(&about(&mut agent).to_string(), sandbox.home.to_str().unwrap());
}

#[test]
fn a_vault_may_weigh_its_own_folders() {
    let sandbox = vault(&[("Old/a.md", "ferry ferry"), ("b.md", "a ferry, among other things")]);
    assert_eq!(found(&sandbox, "ferry", ""), ["Old/a.md", "b.md"]);
    sandbox.write("policies/search.toml", "policy = 'search'\n[[rules.weigh]]\nid = 'old'\nwhen = 'page.folder == \"Old\"'\nthen.weight = 0.1");
    assert_eq!(found(&sandbox, "ferry", ""), ["b.md", "Old/a.md"]);
    assert_eq!(sandbox.json("policy explain search.weigh Old")["rule"], "old");
}

#[test]
fn a_note_is_read_as_its_author_meant_it() {
    let keys = "**Password:** hunter3x9\npassword:: hunter5x9\nPassword:  hunter6x9\napi_key: `hunter7x9`\napi_key   = \"hunter\"\ntoken::Kind2";
    let sandbox = vault(&[
        ("Plan.md", "upper"),
        ("plan.md", "lower"),
        ("B/Plan.md", "nested"),
        ("B/from.md", "[it](../Plan.md)"),
        ("keys.md", keys),
        (
            "masked.md",
            "---\ntags:\n  - boats\nowner: <private>Mine</private> and me\ncreated: {{date}}\n---\nferry",
        ),
        ("beta.md", "---\ntitle: Plan: private beta visibility\n---\nferry"),
        ("N/2024-1.md", "ferry"),
        ("Diary/a.md", "ferry"),
        ("Brain/_brain.yaml", "vault:\n  ignore_paths: ['N/202[0-9]-1.md', '{Diary,HR}']\n"),
    ]);
    sandbox.run("brain teach 'Keep the ferry hush' --topic hush").ok();
    sandbox.edit("preferences/pref-hush.md", "kind:", "visibility: private\nkind:");
    assert_lacks(&sandbox.context(&sandbox.home), "hush");
    assert_eq!(found(&sandbox, "ferry", "--property tags=boats"), ["masked.md"]);
    assert_eq!(
        found(&sandbox, "ferry", "")
            .iter()
            .filter(|path| !path.as_str().unwrap().starts_with("Brain/"))
            .count(),
        2
    );

    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let mut read = |path| {
        agent.call("brain_search_expand", json!({ "path": path }))["raw_content"][0]["content"]
            .to_string()
    };
    if sandbox.read_note("Plan.md") == "upper" {
        assert_eq!([read("plan.md"), read("Plan.md")], ["\"lower\"", "\"upper\""]);
    }
    assert_lacks(&read("keys"), "hunter");
    assert_has(&read("keys"), "token::Kind2");
    assert_eq!(
        agent.call("brain_backlinks", json!({ "id": "Plan.md" }))["refs"][0]["path"],
        "B/from.md"
    );
}

#[cfg(unix)]
#[test]
fn an_index_that_had_settled_gives_no_stale_answer() {
    let sandbox = vault(&[]);
    let write = |name: &str, text: &str| {
        sandbox.write_note(name, text);
        // A young file is read again anyway, so only an old one lets the index answer early.
        for path in crate::sandbox::files_under(&sandbox.vault).into_keys() {
            let file = fs::File::open(sandbox.vault.join(path)).unwrap();
            file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30))
                .unwrap();
        }
    };
    write("a.md", "kettle");
    assert_eq!(found(&sandbox, "kettle", ""), ["a.md"]);
    assert_eq!(found(&sandbox, "kettle", ""), ["a.md"]);
    write("a.md", "teapot");
    assert_eq!(found(&sandbox, "teapot", ""), ["a.md"]);
    write("b.md", "kettle");
    assert_eq!(found(&sandbox, "kettle", ""), ["b.md"]);
}

#[test]
fn a_word_that_most_notes_have_finds_them_only_if_the_other_words_find_few() {
    let sandbox = Sandbox::new();
    for number in 0..130 {
        let rarer = if number < 55 { "harbour" } else { "" };
        sandbox.write_note(&format!("{number}.md"), format!("Ferry {rarer}"));
    }
    sandbox.write_note("Both.md", "Ferry at the quay");
    let total = |query: &str| sandbox.json(&format!("search query {query}"))["total"].take();
    assert_eq!([total("ferry"), total("ferry quay"), total("ferry harbour")], [131, 131, 55]);
    assert_eq!(found(&sandbox, "ferry quay", "")[0], "Both.md");
}
