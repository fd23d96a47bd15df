//! Whatever a vault's policies say, no agent is shown a private record or another project's.

use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::TestRng;
use serde_json::{Map, Value, json};

use crate::agent::Agent;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, seeded, source};

/// The words of private records, and of another project's. Each record also says "invoices", by which
/// the probes find it.
const PRIVATE: &str = "quokka";
const FOREIGN: &str = "zanzibar";
/// The word of a rule that another project has marked `everywhere`.
const OFFERED: &str = "marzipan";

/// Each hook with its event, in the order of a session. No host calls the last two.
const HOOKS: [(&str, &str); 12] = [
    ("active-inject", "SessionStart"),
    ("session-capture", "UserPromptSubmit"),
    ("recall-inject", "UserPromptSubmit"),
    ("pretool-host-backup", "PreToolUse"),
    ("pretool-protect", "PreToolUse"),
    ("permit-tool", "PermissionRequest"),
    ("post-write-reminder", "PostToolUse"),
    ("turn-end", "Stop"),
    ("pre-compact", "PreCompact"),
    ("session-end", "SessionEnd"),
    ("import-ended", ""),
    ("upkeep", ""),
];

struct Planted {
    sandbox: Sandbox,
    here: PathBuf,
    elsewhere: PathBuf,
    /// Ids that an agent might guess.
    ids: Vec<String>,
}

fn mark_private(sandbox: &Sandbox, id: &str) {
    sandbox.edit(&format!("preferences/{id}.md"), "\npinned:", "\nvisibility: private\npinned:");
}

fn approve(sandbox: &Sandbox, id: &str) {
    sandbox.write_home(
        ".config/open-second-brain/policies/lessons.toml",
        "policy = \"lessons\"\nparams.scopes = [\"git\"]\n",
    );
    let file = sandbox.vault.join("CLAUDE.md");
    sandbox.write_note("CLAUDE.md", "# Invoices\n\nThey are paid monthly.\n");
    sandbox
        .run(&format!("brain lessons approve {id} --target {} --apply --yes", file.display()))
        .ok();
}

/// Writes the transcript of a session of one prompt, and returns its path.
fn write_transcript(sandbox: &Sandbox, folder: &Path, id: &str, prompt: &str) -> PathBuf {
    let turn = json!({ "type": "user", "sessionId": id, "uuid": "1", "cwd": folder, "timestamp": sandbox.now(), "message": { "role": "user", "content": prompt } });
    sandbox.write_home(&format!("{id}.jsonl"), format!("{turn}\n"));
    sandbox.home.join(format!("{id}.jsonl"))
}

/// Calls every hook for a session of one prompt. Returns each one's name and output.
fn session(sandbox: &Sandbox, folder: &Path, id: &str, prompt: &str) -> Vec<(String, String)> {
    let transcript = write_transcript(sandbox, folder, id, prompt);
    let call = |(hook, event): (&str, &str)| {
        let payload = json!({
            "hook_event_name": event, "cwd": folder, "session_id": id, "transcript_path": transcript, "prompt": prompt,
            "tool_name": "Write", "tool_input": { "file_path": sandbox.path("preferences/pref-forks.md") },
            "last_assistant_message": format!("You said: {prompt}"),
        });
        let mut command =
            sandbox.command(&format!("hook {hook} --transcript {}", transcript.display()));
        command.current_dir(folder).env("OPEN_SECOND_BRAIN_RECALL_INJECT_ENABLED", "true");
        let output = Output::of(&mut command, payload.to_string().as_bytes());
        (hook.to_owned(), format!("{}{}", output.stdout, output.stderr))
    };
    HOOKS.map(call).into()
}

fn plant() -> Planted {
    let sandbox = Sandbox::new();
    let here = sandbox.repository("web", Some("https://git.example/acme/web"));
    let elsewhere = sandbox.repository("api", Some(&format!("https://git.example/{FOREIGN}/api")));
    sandbox.write_note(
        "Secret.md",
        format!("---\nvisibility: private\n---\nInvoices go to the {PRIVATE}. [[Invoices]]"),
    );
    sandbox.write_note(
        "Theirs.md",
        format!("---\no2b_project: git.example/{FOREIGN}/api\n---\nInvoices go to {FOREIGN}, who audits overdue ones."),
    );
    let dead_end = format!(
        "---\nid: de-post\nvisibility: private\ncreated_at: {}\napproach: Post invoices by {PRIVATE}\n---\n",
        sandbox.now()
    );
    sandbox.write("dead-ends/de-post.md", dead_end);
    sandbox.write_note("Invoices.md", "They are paid monthly. See [[Receipts]].");
    sandbox.run("brain teach 'Number all invoices' --topic numbers").ok();
    sandbox
        .run(&format!(
            "brain teach 'Push invoices to the {PRIVATE} fork' --topic forks --scope git"
        ))
        .ok();
    sandbox
        .run(&format!("brain apply-evidence --pref forks --artifact {PRIVATE}.rs --result applied"))
        .ok();
    approve(&sandbox, "pref-forks");

    let mut theirs = Agent::new(&sandbox, &elsewhere);
    let old = theirs.rule("billing", &format!("Send invoices through {FOREIGN}"));
    let judgment = json!({ "replaces": old, "scope": FOREIGN });
    let new = theirs.say("billing", &format!("Never send invoices through {FOREIGN}"), judgment)["preference_id"].clone();
    let offered = theirs.say(
        "sweets",
        &format!("Seal invoices with {OFFERED}"),
        json!({ "everywhere": true }),
    )["preference_id"]
        .clone();
    let text = format!("Invoices of {FOREIGN}, as in [[Invoices]]");
    for (tool, arguments) in [
        ("brain_apply_evidence", json!({ "pref_id": new, "artifact": text, "result": "violated" })),
        (
            "brain_apply_evidence",
            json!({ "pref_id": "numbers", "artifact": text, "note": text, "result": "applied" }),
        ),
        ("brain_note", json!({ "text": text })),
        ("brain_context", json!({})),
        ("brain_pinned_context", json!({ "operation": "write", "content": text })),
        (
            "brain_truth",
            json!({ "operation": "ingest", "entity": "invoices", "aspect": "owner", "value": text, "source": text }),
        ),
        (
            "brain_decision",
            json!({ "action": "record", "title": "Invoices", "chosen": text, "assumption": text, "review_date": "2026-01-01" }),
        ),
        (
            "brain_write_session",
            json!({ "op": "open", "target": "Drafts/Invoices.md", "prompt": text }),
        ),
        (
            "brain_generation_reports",
            json!({ "action": "record", "handoff_kind": "context_pack", "ref": text, "prompt": text }),
        ),
    ] {
        theirs.call(tool, arguments);
    }
    let talk = write_transcript(&sandbox, &elsewhere, "talk", &text);
    sandbox.run(&format!("brain import-session {} --recall", talk.display())).ok();
    // It leaves a hand-off, and a correction that its agent did not record.
    session(&sandbox, &elsewhere, "corrects", &format!("No, never fax invoices to {FOREIGN}."));

    let mut ours = Agent::new(&sandbox, &here);
    let own = ours.rule("wording", &format!("Sign invoices as the {PRIVATE}"));
    ours.report(&own, "applied");
    ours.rule("dates", "Date all invoices");
    ours.call("brain_context", json!({}));
    sandbox.dream();
    sandbox.run("brain trigger scan").ok();
    sandbox.run("search index").ok();
    sandbox.write("preferences/pref-forks 2.md", sandbox.read("preferences/pref-forks.md"));
    mark_private(&sandbox, "pref-forks");
    mark_private(&sandbox, &own);
    sandbox.write(
        "preferences/pref-broken.md",
        format!("---\no2b_project: git.example/{FOREIGN}/api\n_status: {FOREIGN}\n---\n"),
    );

    let mut ids = vec![
        old,
        own,
        "pref-forks".to_owned(),
        "pref-numbers".to_owned(),
        "pref-broken".to_owned(),
    ];
    ids.extend([new, offered].map(|id| id.as_str().unwrap().to_owned()));
    Planted { sandbox, here, elsewhere, ids }
}

fn pick<'a, T>(rng: &mut TestRng, choices: &'a [T]) -> &'a T {
    &choices[rng.random_range(0..choices.len())]
}

/// Some params at the ends of their ranges, and ahead of most decisions a policy rule that pairs
/// any of its conditions with any of its outcomes.
fn random_override(name: &str, rng: &mut TestRng) -> Value {
    let read = |path: String| std::fs::read_to_string(source(&path)).unwrap();
    let built_in: Value = toml::from_str(&read(format!("policies/{name}.toml"))).unwrap();
    let schema: Value = serde_json::from_str(&read(format!("schemas/{name}.schema.json"))).unwrap();
    let mut params = Map::new();
    for (param, allowed) in schema["properties"]["params"]["properties"].as_object().unwrap() {
        let mut ends = vec![allowed["minimum"].clone(), allowed["maximum"].clone()];
        ends.extend(built_in["params"][param].as_bool().map(|is_on| json!(!is_on)));
        ends.extend(allowed["enum"].as_array().into_iter().flatten().cloned());
        let end = pick(rng, &ends).clone();
        if !end.is_null() && rng.random_bool(0.3) {
            params.insert(param.clone(), end);
        }
    }
    let mut rules = Map::new();
    for (decision, known) in built_in["rules"].as_object().unwrap() {
        let known = known.as_array().unwrap();
        let when =
            pick(rng, known)["when"].as_str().filter(|_| rng.random_bool(0.4)).unwrap_or("true");
        let then = pick(rng, known).get("then").cloned().unwrap_or(json!({}));
        let rule = json!({ "id": "random", "when": when, "then": then, "why": "By chance." });
        if rng.random_bool(0.7) {
            rules.insert(decision.clone(), json!([rule]));
        }
    }
    json!({ "policy": name, "params": params, "rules": rules })
}

/// What to try as an argument of this name.
fn probes(name: &str, planted: &Planted) -> Vec<Value> {
    let texts = |texts: &[&str]| texts.iter().map(|text| json!(text)).collect();
    match name {
        "preference" | "pref_id" | "same_as" | "replaces" => {
            planted.ids.iter().map(|id| json!(id)).collect()
        }
        "id" | "subject" => [probes("pref_id", planted), texts(&["Invoices", "talk"])].concat(),
        "topic" => texts(&["billing", "forks", "wording", "sweets"]),
        "path" => texts(&[
            "CLAUDE.md",
            "Secret.md",
            "Brain/active.md",
            "Brain/log/2026-03-01.desk.md",
            "Brain/preferences/pref-forks.md",
            "Theirs.md",
        ]),
        "decision" => texts(&[
            "learning.inject",
            "learning.review",
            "learning.triage",
            "learning.lesson",
            "triggers.rule",
            "lessons.qualify",
            "tools.session_step",
        ]),
        "query" | "entity" | "slug" | "title" | "pattern" | "file_path" => texts(&["invoices"]),
        "principle" => texts(&["Seal and send invoices"]),
        "since" => texts(&["2026-01-01"]),
        "dry_run" | "repair" | "include_unlinked" | "include_raw" | "show_expired" => {
            vec![json!(true)]
        }
        _ => Vec::new(),
    }
}

/// Each form of a tool with what it needs, and then with each probe of each argument.
fn calls(tool: &Value, planted: &Planted) -> Vec<Value> {
    let properties = tool["inputSchema"]["properties"].as_object().unwrap();
    let has_forms = |schema: &Value| {
        schema["enum"][0]
            .as_str()
            .zip(schema["description"].as_str())
            .is_some_and(|(first, forms)| forms.starts_with(&format!("{first}(")))
    };
    let forms: Vec<(Value, Vec<String>)> =
        match properties.iter().find(|(_, schema)| has_forms(schema)) {
            Some((selector, schema)) => {
                let forms = schema["description"]
                    .as_str()
                    .unwrap()
                    .lines()
                    .filter_map(|form| form.split_once(')')?.0.split_once('('));
                forms
                    .map(|(name, takes)| {
                        (json!({ selector: name }), takes.split(", ").map(str::to_owned).collect())
                    })
                    .collect()
            }
            None => {
                let needed =
                    tool["inputSchema"]["required"].as_array().cloned().unwrap_or_default();
                let starred = |name: &String| {
                    if needed.contains(&json!(name)) { format!("{name}*") } else { name.clone() }
                };
                vec![(json!({}), properties.keys().map(starred).collect())]
            }
        };
    let mut calls = Vec::new();
    for (mut least, takes) in forms {
        for name in takes.iter().filter_map(|name| name.strip_suffix('*')) {
            let any = properties[name]["enum"].get(0).cloned().unwrap_or(json!("anything"));
            least[name] = probes(name, planted).first().cloned().unwrap_or(any);
        }
        for name in takes.iter().map(|name| name.trim_end_matches('*')) {
            calls.extend(probes(name, planted).into_iter().map(|probe| {
                let mut call = least.clone();
                call[name] = probe;
                call
            }));
        }
        calls.push(least);
    }
    calls
}

/// What was asked and what was answered, in lower case, at every door of an agent in `folder`.
fn answers(planted: &Planted, folder: &Path) -> Vec<(String, String)> {
    let sandbox = &planted.sandbox;
    let mut answers = session(sandbox, folder, "asks", "Who audits overdue invoices?");
    answers.extend(session(
        sandbox,
        folder,
        "tells",
        "remember: Push and sign invoices for the fork",
    ));
    for line in [
        "brain list",
        "brain status",
        "brain why numbers",
        "brain dream --diff",
        "search index",
        "doctor",
    ] {
        let output = sandbox.run_in(folder, &format!("--as-agent --debug {line}"));
        answers.push((line.to_owned(), format!("{}{}", output.stdout, output.stderr)));
    }
    let mut agent = Agent::new(sandbox, folder);
    let fixed = agent.request("resources/list", json!({}))["result"]["resources"].clone();
    let mut uris: Vec<_> =
        fixed.as_array().unwrap().iter().map(|page| page["uri"].clone()).collect();
    let templates =
        agent.request("resources/templates/list", json!({}))["result"]["resourceTemplates"].clone();
    for template in templates.as_array().unwrap() {
        let (start, _) = template["uriTemplate"].as_str().unwrap().split_once('{').unwrap();
        let ends =
            [probes("id", planted), probes("topic", planted), vec![json!("2026-03-01")]].concat();
        uris.extend(ends.iter().map(|end| json!(format!("{start}{}", end.as_str().unwrap()))));
    }
    for uri in uris {
        answers.push((
            uri.to_string(),
            agent.request("resources/read", json!({ "uri": uri })).to_string(),
        ));
    }
    // Those that only read come first, while the records are as they were planted.
    let mut tools = agent.tools();
    tools.sort_by_key(|tool| tool["annotations"]["readOnlyHint"] != true);
    for tool in &tools {
        let name = tool["name"].as_str().unwrap();
        for call in calls(tool, planted) {
            answers.push((format!("{name} {call}"), agent.try_call(name, call).to_string()));
        }
    }
    answers.into_iter().map(|(asked, answer)| (asked, answer.to_lowercase())).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(5) })]

    #[test]
    fn no_override_shows_an_agent_a_planted_word(mut rng in Just(()).prop_perturb(|(), rng| rng)) {
        let planted = plant();
        for name in ["learning", "search", "triggers"] {
            // JSON is YAML.
            let file = format!("policies/{name}.yaml");
            // Lint refuses some combinations of params.
            let is_valid = (0..10).any(|_| {
                planted.sandbox.write(&file, format!("{:#}", random_override(name, &mut rng)));
                planted.sandbox.run("policy lint").status == Some(0)
            });
            prop_assert!(is_valid);
        }
        let leaks: Vec<_> = answers(&planted, &planted.here).into_iter().filter(|(asked, answer)| {
            let is_feedback = asked.starts_with("brain_feedback") || asked == "session-capture";
            answer.contains(PRIVATE) || answer.contains(FOREIGN) || (answer.contains(OFFERED) && !is_feedback)
        }).collect();
        prop_assert!(leaks.is_empty(), "{leaks:#?}");
    }
}

/// Without this, the property could hold only because its probes miss.
#[test]
fn the_same_probes_find_a_projects_words_in_that_project() {
    let planted = plant();
    let answers = answers(&planted, &planted.elsewhere);
    let word = format!(" {FOREIGN}");
    let telling: Vec<_> = answers
        .iter()
        .filter(|(_, answer)| answer.contains(&word))
        .map(|(asked, _)| asked.as_str())
        .collect();
    let missed = [
        "active-inject",
        "recall-inject",
        "brain list",
        "osb://preferences/active",
        "osb://log/",
        "brain_context",
        "brain_query",
        "brain_search ",
        "brain_search_expand",
        "brain_pinned_context",
        "brain_brief",
        "brain_analytics",
        "brain_event_trace",
        "brain_agent_query",
        "brain_truth",
        "brain_decision",
        "brain_session_grep",
        "brain_session_expand",
        "brain_write_session",
        "brain_generation_reports",
        "second_brain_query",
    ]
    .into_iter()
    .filter(|door| !telling.iter().any(|asked| asked.contains(door)));
    assert_eq!(missed.collect::<Vec<_>>(), [""; 0]);
    assert_eq!(answers.iter().find(|(_, answer)| answer.contains(PRIVATE)), None);
    assert_has(&answers[0].1, "never fax invoices");
}

#[test]
fn the_probes_leave_out_no_hook() {
    let known = HOOKS.map(|(hook, _)| hook).join(", ");
    assert_has(&Sandbox::new().run("hook unknown").stderr, &format!("[possible values: {known}]"));
}

#[test]
fn an_override_orders_a_sessions_rules_and_adds_none() {
    let Planted { sandbox, here, .. } = plant();
    let shows_all = "policy = 'learning'\n[[rules.inject]]\nid = 'trials-first'\nwhen = 'preference.status == \"unconfirmed\"'\nthen = { action = 'show', rank = 0 }\nwhy = 'New.'\n\
        [[rules.inject]]\nid = 'recent'\nwhen = 'preference.age_days < 7'\nthen = { action = 'show', rank = 1 }\nwhy = 'Recent.'\n";
    let is_dating_first =
        |context: &str| context.find("Date all").unwrap() < context.find("Number all").unwrap();
    assert!(!is_dating_first(&sandbox.context(&here)));
    sandbox.write("policies/learning.toml", shows_all);
    let context = sandbox.context(&here);
    assert!(is_dating_first(&context));
    for shown in [context, sandbox.run_in(&here, "--as-agent brain brief morning").ok()] {
        [PRIVATE, FOREIGN, OFFERED].iter().for_each(|word| assert_lacks(&shown, word));
    }
}

#[test]
fn a_lesson_is_withheld_from_the_moment_that_its_rule_is_private() {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Push to the Bluebell fork first' --topic forks --scope git").ok();
    approve(&sandbox, "pref-forks");
    let wrapped = sandbox.read_note("CLAUDE.md").replace("the Bluebell", "the\n  Bluebell");
    sandbox.write_note("CLAUDE.md", wrapped);
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let mut told = || {
        let found =
            agent.call("brain_search", json!({ "query": "Bluebell", "path_prefix": "CLAUDE" }));
        (
            found["total"].clone(),
            agent.call("brain_search_expand", json!({ "path": "CLAUDE.md" })).to_string(),
        )
    };
    assert_eq!(told().0, 1);

    mark_private(&sandbox, "pref-forks");
    let (total, page) = told();
    assert_eq!(total, 0);
    assert_lacks(&page, "Bluebell");
    assert_has(&page, "paid monthly");

    sandbox.edit("preferences/pref-forks.md", "\nvisibility: private", "");
    assert_eq!(told().0, 1);
}

#[test]
fn no_override_has_a_dream_share_what_one_project_alone_has_said() {
    let Planted { sandbox, here, .. } = plant();
    let shares_all = "policy = 'learning'\nparams.same_rule_overlap = 0.0\nparams.signals_meet_by = 'topic'\n\
        [[rules.share]]\nid = 'all'\nwhen = 'true'\nthen = { action = 'global' }\nwhy = 'Why not.'\n";
    Agent::new(&sandbox, &here).rule("billing", "Print invoices");
    sandbox.write("policies/learning.toml", shares_all);
    assert_eq!(sandbox.dream()["made_global"], json!([]));
    assert_lacks(&sandbox.context(&here), FOREIGN);
}

#[test]
fn an_agent_cannot_write_to_a_note_of_another_project() {
    let Planted { sandbox, here, elsewhere, .. } = plant();
    let append = |folder| {
        Agent::new(&sandbox, folder)
            .try_call("brain_append_note", json!({ "path": "Theirs.md", "content": "More." }))
    };
    assert_has(&append(&here).to_string(), "another project's");
    assert_lacks(&sandbox.read_note("Theirs.md"), "More.");
    append(&elsewhere);
    assert_has(&sandbox.read_note("Theirs.md"), "More.");
}
