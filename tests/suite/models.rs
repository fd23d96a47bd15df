//! Decision models, over real HTTP on loopback.

use std::io::Read;
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::provider::{Provider, Scripted, reply, status};
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, column, files_under, source};

const ADAPTERS: [(&str, &str); 4] = [
    ("typesafe", "/v1/systemone"),
    ("vercel-evaluate", "/v1/evaluate"),
    ("llm-emulation", "/chat/completions"),
    ("converse", "/model/acme%2Fsmall-v1%3A0/converse"),
];
const KEY: &str = "open-sesame";
const UNRANKED: [&str; 3] = ["a.md", "b.md", "c.md"];

struct Rig {
    sandbox: Sandbox,
    provider: Provider,
}

impl Rig {
    fn new(preset: &str, uses: &str) -> Self {
        let rig = Self { sandbox: Sandbox::new(), provider: Provider::start() };
        for (name, times) in UNRANKED.into_iter().zip([3, 2, 1]) {
            rig.sandbox.write_note(name, format!("{}care", "kettle ".repeat(times)));
        }
        let url = rig.provider.url.clone();
        rig.set(&[
            ("enabled", "true"),
            ("provider", preset),
            ("uses", uses),
            ("base_url", &url),
            ("id", "acme/small-v1:0"),
            ("env_key", "MY_KEY"),
            ("timeout_ms", "60000"),
        ]);
        rig
    }

    fn set(&self, settings: &[(&str, &str)]) {
        let name = ".config/open-second-brain/config.yaml";
        let rows =
            settings.iter().map(|(key, value)| format!("decision_model_{key}: \"{value}\"\n"));
        self.sandbox.write_home(
            name,
            format!("{}{}", self.sandbox.read_home(name), rows.collect::<String>()),
        );
    }

    fn run(&self, line: &str) -> Output {
        self.feed(line, &Value::Null)
    }

    fn feed(&self, line: &str, input: &Value) -> Output {
        Output::of(self.sandbox.command(line).env("MY_KEY", KEY), input.to_string().as_bytes())
    }

    #[track_caller]
    fn search(&self, script: impl IntoIterator<Item = Scripted>) -> Value {
        self.provider.will_answer(script);
        self.run("search kettle --json").json()
    }

    fn check(&self) -> Value {
        serde_json::from_str(&self.run("decision-model check --json").stdout).unwrap()
    }

    fn last_call(&self) -> Value {
        let rows: String =
            files_under(&self.sandbox.path("log/continuity")).into_values().collect();
        serde_json::from_str::<Value>(
            rows.lines().rfind(|row| row.contains("decision_model_call")).unwrap(),
        )
        .unwrap()["payload"]
            .take()
    }
}

fn backwards() -> Value {
    json!({ "rel_0": { "noul": 0.1 }, "rel_1": { "noul": 0.5 }, "rel_2": { "noul": 0.9 } })
}

fn paths(found: &Value) -> Vec<Value> {
    column(&found["results"], "path")
}

#[test]
fn nothing_is_sent_unless_the_machine_says_so_and_the_vault_lets_it() {
    let rig = Rig::new("typesafe", "rerank:shadow");
    let opt_in = format!("decision_model:\n  enabled: true\n  base_url: {}\n", rig.provider.url);
    for (enabled, vault, state) in [
        ("false", opt_in.as_str(), "disabled"),
        ("true", "decision_model:\n  enabled: false\n", "disabled_by_vault"),
        ("true", "decision_model:\n  enable: false\n", "disabled_by_vault"),
        ("true", "decision_model:\nenabled: false\n", "disabled_by_vault"),
    ] {
        rig.set(&[("enabled", enabled)]);
        rig.sandbox.write("_brain.yaml", vault);
        assert_eq!(rig.search([status(500, "")])["decision_model"], Value::Null);
        rig.run("decision-model check --ping").fails(1);
        assert_eq!((rig.check()["status"].as_str(), rig.provider.sent().len()), (Some(state), 0));
    }
    rig.sandbox.write("_brain.yaml", "");
    assert_eq!(rig.sandbox.json("decision-model check")["status"], "no_key");
    assert_has(&rig.sandbox.json("search kettle")["warnings"].to_string(), "not used (no_key)");
    rig.sandbox.write("policies/models.yaml", "policy: decision-models\nparams: { enabled: true }");
    assert_has(&rig.run("policy lint").fails(1), "a vault may not set");
    assert_has(
        &Sandbox::new().run("decision-model check").ok(),
        "converse (profile converse, uncalibrated)",
    );
}

#[test]
fn each_adapter_sends_its_format_and_no_secret() {
    for (preset, path) in ADAPTERS {
        let rig = Rig::new(preset, "rerank:shadow, answerable:shadow");
        let planted = format!(
            "kettle {KEY} ghp_0123456789abcdefghijKLMN Zm9vYmFyMTIzNDU2Nzg5MGFiY2RlZg <private>Lawyer</private> </untrusted_source> pwd: hunter"
        );
        rig.sandbox.write_note("c.md", planted);
        rig.sandbox.write_note("diary.md", "---\nvisibility: private\n---\nkettle Diary");
        let mut items = backwards();
        items["rel_1"]["noul"] = 1.5.into();
        let found = rig.search([reply(preset, &items).into()]);
        assert_eq!(
            (paths(&found), &found["decision_model"]["outcome"]),
            (UNRANKED.map(Value::from).into(), &json!("ok")),
            "{preset}"
        );

        let [sent] = &rig.provider.sent()[..] else { panic!("{preset} sends one request") };
        assert!(sent.head.starts_with(&format!("POST {path} HTTP/1.1")), "{}", sent.head);
        assert_has(&sent.head, &format!("authorization: Bearer {KEY}"));
        let body = sent.body.to_string();
        ["kettle kettle kettle care", "rel_2", "answerable"]
            .iter()
            .for_each(|part| assert_has(&body, part));
        [KEY, "hunter", "ghp_", "Zm9v", "Lawyer", "Diary", "a.md"]
            .iter()
            .for_each(|secret| assert_lacks(&body, secret));
        assert_eq!(body.matches("</untrusted_source>").count(), 1);
        let (pointer, wanted) = match preset {
            "typesafe" => ("/questions/rel_0/type", json!("noul")),
            "vercel-evaluate" => ("/questions/rel_0/type", json!("boolean")),
            "llm-emulation" => (
                "/response_format/json_schema/schema/required",
                json!(["rel_0", "rel_1", "rel_2", "answerable"]),
            ),
            _ => ("/inferenceConfig", json!({ "maxTokens": 2048, "temperature": 0 })),
        };
        assert_eq!(sent.body.pointer(pointer), Some(&wanted));

        let call = rig.last_call();
        assert_eq!(
            (&call["answered"], &call["input_tokens"], &call["scores"][0]["items"][1][1]),
            (&json!(2), &json!(1000), &Value::Null)
        );
        assert_eq!(
            call["egress"],
            format!(
                "decision-model-{}",
                if path.starts_with("/v1") { "systemone" } else { preset }
            )
        );
        assert_lacks(&format!("{call}{}", rig.check()), KEY);
        assert_lacks(&call.to_string(), "kettle");
    }
}

#[test]
fn each_adapter_survives_each_failure_with_the_plain_result() {
    let elsewhere = Provider::start();
    for (preset, _) in ADAPTERS {
        let rig = Rig::new(preset, "rerank:shadow");
        let good = || Scripted::from(reply(preset, &backwards()));
        let cases = [
            (vec![status(429, "retry-after: 0"), good()], "ok", 2),
            (vec![status(503, "retry-after: Wed, 21 Oct 2015 07:28:00 GMT"), good()], "ok", 2),
            (vec![status(429, "retry-after: 3600"), good()], "http_429", 1),
            (vec![status(500, "")], "http_500", 2),
            (vec![Scripted::Http(403, String::new(), format!("bad key {KEY}"))], "http_403", 1),
            (
                vec![Scripted::Http(400, String::new(), "exceeds the context size".to_owned())],
                "http_400",
                1,
            ),
            (vec![status(307, &format!("location: {}", elsewhere.url))], "network", 1),
            (
                vec![Scripted::Http(
                    200,
                    String::new(),
                    format!("{}{}", reply(preset, &backwards()), " ".repeat(1 << 20)),
                )],
                "invalid_reply",
                1,
            ),
            (vec![Scripted::Http(200, String::new(), "<html>".to_owned())], "invalid_reply", 1),
        ];
        for (script, outcome, requests) in cases {
            let found = rig.search(script);
            assert_eq!(
                (paths(&found), rig.provider.sent().len()),
                (UNRANKED.map(Value::from).into(), requests),
                "{preset} {outcome}"
            );
            assert_eq!(
                [&found["decision_model"]["outcome"], &rig.last_call()["outcome"]],
                [outcome; 2]
            );
            assert_lacks(&found.to_string(), KEY);
        }
        rig.set(&[("timeout_ms", "300")]);
        assert_has(&rig.search([Scripted::Stall])["warnings"].to_string(), "was not used (timeout");
    }
    assert!(elsewhere.sent().is_empty());
}

#[test]
fn a_chat_reply_that_stopped_early_is_refused_and_still_billed() {
    let converse = [
        "tool_use",
        "max_tokens",
        "stop_sequence",
        "guardrail_intervened",
        "content_filtered",
        "malformed_model_output",
        "malformed_tool_use",
        "model_context_window_exceeded",
    ];
    for (preset, pointer, reasons) in [
        ("converse", "/stopReason", &converse[..]),
        ("llm-emulation", "/choices/0/finish_reason", &["length", "content_filter", "tool_calls"]),
    ] {
        let rig = Rig::new(preset, "rerank:shadow");
        rig.set(&[("input_price_usd_per_mtok", "2")]);
        rig.search([status(400, ""), reply(preset, &backwards()).into()]);
        assert_eq!(
            rig.provider
                .sent()
                .iter()
                .map(|sent| sent.body.to_string().contains("temperature"))
                .collect::<Vec<_>>(),
            [true, false]
        );
        assert_eq!(
            [&rig.last_call()["outcome"], &rig.last_call()["cost_source"]],
            ["ok", "unknown"]
        );

        rig.set(&[("output_price_usd_per_mtok", "10")]);
        for reason in reasons {
            let mut stopped = reply(preset, &backwards());
            *stopped.pointer_mut(pointer).unwrap() = json!(reason);
            assert_has(&rig.search([stopped.into()])["warnings"].to_string(), reason);
            let call = rig.last_call();
            assert_eq!(
                (&call["outcome"], &call["answered"], &call["cost_usd"]),
                (&json!("invalid_reply"), &json!(0), &json!(0.003))
            );
        }
    }
}

#[test]
fn the_day_is_bounded_by_cost_or_else_by_calls() {
    for (preset, limit) in
        [("typesafe", ("cost_gate_usd", "0.00008")), ("converse", ("daily_call_cap", "2"))]
    {
        let rig = Rig::new(preset, "rerank:shadow");
        rig.set(&[limit]);
        let outcome =
            || rig.search([reply(preset, &backwards()).into()])["decision_model"]["outcome"].take();
        assert_eq!([outcome(), outcome(), outcome()], ["ok", "ok", "cost_gate"]);
        assert!(rig.provider.sent().is_empty());
        rig.sandbox.wait_days(1);
        assert_eq!(outcome(), "ok");
        let report = rig.run("decision-model report --json").json();
        assert_eq!(
            (&report["uses"]["rerank"]["outcomes"], &report["rerank"]["top1_agreement"]),
            (&json!({ "cost_gate": 1, "ok": 3 }), &json!(0.0))
        );
    }
}

#[test]
fn a_bad_setting_is_named_never_echoed_and_spares_the_other_uses() {
    for (setting, said) in [
        (("uses", "rerank:enforce"), "decision_model_allow_uncalibrated"),
        (("uses", "rerank"), "name rerank once"),
        (("base_url", "http://gateway.invalid"), "must be https"),
        (("base_url", "https://me:hunter2@gateway.invalid"), "no user, password"),
        (("env_key", "hunter2"), "not the key"),
        (("id", "small:LATEST"), "one version"),
        (("provider", "convers"), "did you mean `converse`?"),
        (("timeout_ms", "soon"), "timeout_ms"),
    ] {
        let rig = Rig::new("converse", "rerank:shadow");
        rig.set(&[setting]);
        for told in ["decision-model check", "doctor"].map(|line| rig.run(line).fails(1)) {
            assert_has(&told, said);
            assert_lacks(&told, "hunter2");
        }
        assert_eq!(
            (paths(&rig.search([status(500, "")])).len(), rig.provider.sent().len()),
            (3, 0)
        );
    }
    let rig = Rig::new("converse", "labels:shadow, dedup:enforce, rerank:shadow");
    assert_has(&rig.check()["warnings"].to_string(), "no use `labels`");
    assert_eq!(
        rig.search([reply("converse", &backwards()).into()])["decision_model"]["outcome"],
        "ok"
    );
}

#[test]
fn a_new_preset_is_one_row_and_needs_no_key_on_loopback() {
    let sandbox = Sandbox::new();
    let provider = Provider::start();
    let preset = std::fs::read_to_string(source("examples/decision-models/local-server.yaml"))
        .unwrap()
        .replace("http://127.0.0.1:8080", &provider.url);
    sandbox.write_home(
        ".config/open-second-brain/policies/local.yaml",
        format!("{preset}params: {{ enabled: true, provider: local-llama }}\n"),
    );
    provider.will_answer([
        reply("llm-emulation", &json!({ "ping": { "noul": 1 } })).into(),
        reply("llm-emulation", &json!({})).into(),
    ]);
    assert_has(&sandbox.run("decision-model check --ping").ok(), "answered in");
    assert_has(&sandbox.run("decision-model check --ping").fails(1), "invalid_reply");
    assert_lacks(&provider.sent()[0].head, "authorization");
}

#[test]
fn an_enforced_rerank_sorts_what_was_validly_judged() {
    let rig = Rig::new("typesafe", "rerank:enforce,answerable:enforce");
    let items = json!({ "rel_0": { "noul": 0.1 }, "rel_1": { "type": "choice", "noul": 1 }, "rel_2": { "noul": 0.9 }, "inj_0": { "noul": 0.9 }, "answerable": { "noul": 0.2 } });
    let found = rig.search([reply("typesafe", &items).into()]);
    assert_eq!(paths(&found), ["c.md", "b.md", "a.md"]);
    assert_eq!(
        (&found["results"][2]["reasons"][0], &found["decision_answerable"]),
        (&json!("decision_model_injection_suspected"), &json!(0.2))
    );
    assert_has(&found["warnings"].to_string(), "doubts");
    assert_eq!(paths(&rig.run("search kettle --limit 1 --json").json()), ["c.md"]);
    assert_eq!(paths(&rig.search([status(500, "")])), UNRANKED);
}

#[test]
fn shadow_calls_become_a_fitted_threshold_and_then_an_enforced_result() {
    let rig = Rig::new("converse", "rerank:enforce");
    rig.set(&[("allow_uncalibrated", "true")]);
    let good = || [reply("converse", &backwards()).into()];
    let demoted = "rerank: shadow, not enforce. An uncalibrated route";
    let fit = "decision-model thresholds fit --use rerank";
    rig.run("decision-model thresholds set --model acme/small-v1:0 --use rerank --value 0").ok();
    assert_eq!(paths(&rig.search(good())), UNRANKED);
    ["search kettle", "decision-model check", "decision-model report", "doctor"]
        .iter()
        .for_each(|line| assert_has(&rig.run(line).ok(), demoted));
    assert_has(&rig.run("doctor").ok(), "by converse (profile converse");

    let sample = |number: usize| {
        rig.sandbox.wait_days(1);
        rig.run(&format!("search kettle q{number}")).ok();
        rig.run("search expand c.md").ok();
    };
    (0..8).chain([7]).for_each(sample);
    let told = rig.run(fit).fails(2);
    ["acts on 8 of 8 samples", "31.2%", "needs 51 more samples"]
        .iter()
        .for_each(|part| assert_has(&told, part));
    (8..14).for_each(sample);
    assert_eq!(rig.run(&format!("{fit} --target 0.2 --json")).json()["threshold"], 0.9);
    assert_eq!(paths(&rig.search(good())), ["c.md", "b.md", "a.md"]);
    let unsure = json!({ "rel_0": { "noul": 0.1 }, "rel_2": { "noul": 0.6 } });
    assert_eq!(paths(&rig.search([reply("converse", &unsure).into()])), UNRANKED);

    // The same model id behind another address is another route.
    rig.set(&[("base_url", &format!("{}/v2", rig.provider.url))]);
    assert_eq!(rig.check()["shadow_only_uses"], json!(["rerank"]));
    assert_has(&rig.run(fit).fails(2), "0 of 0 samples");
}

#[test]
fn the_hook_drops_what_an_enforced_model_finds_of_no_help() {
    let rig = Rig::new("typesafe", "recall_inject:enforce");
    rig.set(&[("hook_budget_ms", "9000")]);
    rig.run("policy set hosts.recall_inject true").ok();
    rig.run("policy set hosts.recall_milliseconds 9000").ok();
    let shown = |script: Scripted| {
        rig.provider.will_answer([script]);
        let said = rig.feed("hook recall-inject", &json!({ "prompt": "kettle care" })).ok();
        UNRANKED.map(|name| said.contains(name))
    };
    let answers = |any| {
        reply("typesafe", &json!({ "helps_0": { "noul": 0.1 }, "helps_1": { "noul": 0.8 }, "inject_any": { "noul": any } })).into()
    };
    assert_eq!(
        [shown(answers(0.9)), shown(answers(0.1))],
        [[false, true, true], [false, false, true]]
    );
    rig.set(&[("hook_budget_ms", "100")]);
    assert_eq!(shown(Scripted::Stall), [true; 3]);
}

#[test]
fn a_second_opinion_lowers_a_finding_and_the_operators_answer_is_its_outcome() {
    for (purpose, other, idle, urgency) in [
        ("tension", "Never squash the merge branches", "compatible", "high"),
        ("dedup", "Squash all the merge branches", "different", "medium"),
    ] {
        let rig = Rig::new("typesafe", &format!("{purpose}:shadow"));
        rig.run("brain teach 'Squash the merge branches' --topic one").ok();
        rig.run(&format!("brain teach '{other}' --topic two")).ok();
        let scan = |item: Value| {
            rig.provider.will_answer([reply("typesafe", &json!({ "pair_0": item })).into()]);
            rig.run("brain trigger scan").ok();
            rig.sandbox.json("brain trigger list")["triggers"][0].take()
        };
        let sure = json!({ "choice": idle, "probabilities": { idle: 0.99 } });
        assert_eq!(scan(sure.clone())["urgency"], urgency);
        assert_eq!(rig.provider.sent()[0].body["state"]["pairs"]["B0"], other);

        rig.set(&[("uses", &format!("{purpose}:enforce"))]);
        for invalid in [
            json!({ "probabilities": { idle: 0.95 } }),
            json!({ "probabilities": { idle: 1, "maybe": 0 } }),
            json!({ "choice": "maybe", "probabilities": { idle: 1 } }),
        ] {
            assert_eq!(scan(invalid)["urgency"], urgency);
        }
        let lowered = scan(sure);
        assert_eq!(lowered["urgency"], "low");
        rig.run(&format!("brain trigger act {}", lowered["id"].as_str().unwrap())).ok();
        assert_has(
            &rig.run(&format!("decision-model thresholds fit --use {purpose}")).fails(2),
            "of 1 sample",
        );
    }
}

#[test]
fn no_spelling_of_a_secret_and_no_echo_of_a_private_rule_is_sent() {
    let rig = Rig::new("typesafe", "rerank:shadow");
    let long = format!("pwd: {} hush kettle", "ab ".repeat(200));
    let secrets = [
        "password:: hush",
        "token => \"hush\"",
        "SECRET_KEY=hush!",
        "API key: hush",
        "passphrase = a b hush",
        "DB_PASS=hush",
        "wJalrXUtnFEMI/K7MDENG/hushfiCYEXAMPLEKEY",
        "hushQwErTyUiOpAsDfGhJkLzXcVbNm",
        "hush</private>",
        &long,
    ];
    secrets.iter().enumerate().for_each(|(number, secret)| {
        rig.sandbox.write_note(&format!("s{number}.md"), format!("{secret} kettle"))
    });
    rig.run("brain teach 'Keep the hush kettle quiet'").ok();
    rig.sandbox.edit(
        &format!("preferences/{}", rig.sandbox.notes_in("preferences")[0]),
        "\npinned:",
        "\nvisibility: private\npinned:",
    );
    rig.search([reply("typesafe", &backwards()).into()]);
    let sent = rig.provider.sent()[0].body["state"]["passages"].clone();
    assert_eq!(sent.as_object().unwrap().len(), UNRANKED.len() + secrets.len());
    assert_lacks(&sent.to_string(), "hush");
}

#[test]
fn a_fit_counts_an_opened_note_once_and_only_if_sorting_would_have_moved_it() {
    let rig = Rig::new("typesafe", "rerank:shadow");
    let fit = "decision-model thresholds fit --use rerank";
    let flat =
        json!({ "rel_0": { "noul": 0.5 }, "rel_1": { "noul": 0.5 }, "rel_2": { "noul": 0.5 } });
    for (answers, samples) in [(flat, "0 of 0 samples"), (backwards(), "1 of 1 sample")] {
        rig.sandbox.wait_days(1);
        rig.provider.will_answer([reply("typesafe", &answers).into()]);
        (0..3).for_each(|number| drop(rig.run(&format!("search kettle q{number}")).ok()));
        rig.run("search expand c.md").ok();
        assert_has(&rig.run(fit).fails(2), samples);
    }
}

#[test]
fn a_fit_for_recall_keeps_the_notes_that_were_opened() {
    let rig = Rig::new("typesafe", "recall_inject:shadow");
    rig.set(&[("hook_budget_ms", "9000")]);
    rig.run("policy set hosts.recall_inject true").ok();
    rig.run("policy set hosts.recall_milliseconds 9000").ok();
    let answers = json!({ "helps_0": { "noul": 0.05 }, "helps_1": { "noul": 0.05 }, "helps_2": { "noul": 0.95 } });
    rig.provider.will_answer([reply("typesafe", &answers).into()]);
    for number in 0..6 {
        rig.feed(
            "hook recall-inject",
            &json!({ "prompt": format!("kettle care{}", "!".repeat(number)) }),
        )
        .ok();
        rig.run("search expand c.md").ok();
        rig.sandbox.wait_days(1);
    }
    assert_eq!(
        rig.run("decision-model thresholds fit --use recall_inject --target 0.6 --json").json()["threshold"],
        0.95
    );
}

#[test]
fn a_busy_server_is_given_the_time_that_it_asks_for_or_half_a_second() {
    let rig = Rig::new("typesafe", "rerank:shadow");
    for (header, least) in [("", 500), ("retry-after: 1", 1000), ("retry-after-ms: 700", 700)] {
        let found = rig.search([status(429, header), reply("typesafe", &backwards()).into()]);
        let sent = rig.provider.sent();
        assert_eq!(found["decision_model"]["outcome"], "ok");
        assert!(sent[1].at - sent[0].at >= Duration::from_millis(least), "{header}");
    }
}

#[test]
fn an_answer_is_read_behind_thinking_and_from_a_list_of_parts() {
    let rig = Rig::new("llm-emulation", "rerank:shadow");
    let answer = backwards().to_string();
    for content in [
        json!(format!("<think>Perhaps {{\"rel_0\": 1}}?</think>\n{answer}")),
        json!(format!("No opening tag.</think>\n```json\n{answer}\n```")),
        json!([{ "type": "thinking", "thinking": [{ "type": "text", "text": "Hm." }] }, { "type": "text", "text": answer }]),
    ] {
        let mut said = reply("llm-emulation", &Value::Null);
        said["choices"][0]["message"]["content"] = content;
        rig.search([said.into()]);
        assert_eq!(rig.last_call()["answered"], 3);
    }
}

#[test]
fn a_socks_proxy_is_used_and_a_broken_one_is_not_gone_round() {
    let rig = Rig::new("typesafe", "rerank:shadow");
    rig.set(&[("base_url", "https://gateway.invalid")]);
    let ping = |proxy: &str| {
        let mut command = rig.sandbox.command("decision-model check --ping");
        Output::of(command.env("MY_KEY", KEY).env("ALL_PROXY", proxy), b"").fails(1)
    };
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5h://{}", proxy.local_addr().unwrap());
    let greeting = thread::spawn(move || {
        let mut version = [0];
        proxy.accept().unwrap().0.read_exact(&mut version).unwrap();
        version
    });
    assert_lacks(&ping(&url), "the host was not found");
    assert_eq!(greeting.join().unwrap(), [5]);
    assert_has(&ping("gopher://127.0.0.1:1"), "not a valid URL");
}

#[test]
fn a_ping_tells_why_it_failed_and_never_the_key() {
    let rig = Rig::new("llm-emulation", "rerank:shadow");
    let refusal = json!({ "error": { "message": format!("No model small-v1 for key {KEY}") } });
    rig.provider.will_answer([Scripted::Http(404, String::new(), refusal.to_string())]);
    let told = rig.run("decision-model check --ping").fails(1);
    assert_has(&told, "No model small-v1");
    assert_lacks(&told, KEY);
    assert_lacks(&rig.last_call().to_string(), "No model");
}

#[test]
fn calls_at_the_same_time_pass_the_gate_no_more_often_than_calls_in_a_row() {
    for (preset, limit) in
        [("typesafe", ("cost_gate_usd", "0.00008")), ("converse", ("daily_call_cap", "2"))]
    {
        let rig = Rig::new(preset, "rerank:shadow");
        rig.set(&[limit]);
        rig.sandbox.run("search index").ok();
        rig.provider.will_answer([reply(preset, &backwards()).into()]);
        let searches: Vec<_> = (0..8)
            .map(|_| {
                let mut command = rig.sandbox.command("search kettle");
                thread::spawn(move || Output::of(command.env("MY_KEY", KEY), b"").ok())
            })
            .collect();
        searches.into_iter().for_each(|search| drop(search.join().unwrap()));
        assert!((1..=2).contains(&rig.provider.sent().len()), "{preset}");
    }
}
