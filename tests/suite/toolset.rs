//! What the server offers: schemas, profiles and tombstones.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column, source};

fn offered(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    let mut agent = Agent::connect(sandbox, &sandbox.home, flags);
    agent.initialize();
    agent.tools()
}

#[test]
fn schemas_are_flat_and_hints_honest() {
    let tools = offered(&Sandbox::bare(), "");
    for word in ["$ref", "$defs", "oneOf", "anyOf", "\"format\":\"", "\"null\"", "\"type\":["] {
        assert_lacks(&json!(tools).to_string(), word);
    }
    let with = |hint: &str| {
        tools
            .iter()
            .filter(|tool| tool["annotations"][hint] != false)
            .map(|tool| &tool["name"])
            .collect::<Vec<_>>()
    };
    assert_eq!(
        with("destructiveHint"),
        ["brain_pinned_context", "brain_update_note", "brain_write_session"]
    );
    assert_eq!(with("openWorldHint"), Vec::<&Value>::new());
}

#[test]
fn each_profile_keeps_to_its_size() {
    let sandbox = Sandbox::bare();
    let size = |tools: &[Value]| json!({ "tools": tools }).to_string().len();
    let full = offered(&sandbox, "");
    let core = offered(&sandbox, "--tool-profile core");
    assert!(size(&full) <= 35_000, "{}", size(&full));
    assert!(core.len() <= 12 && size(&core) <= 9_000, "{}", size(&core));

    let daily = offered(&sandbox, "--tool-profile daily");
    assert!(daily.len() <= 8 && size(&daily) <= 6_000, "{}", size(&daily));

    let mut writer = Agent::connect(&sandbox, &sandbox.home, "--scope writer");
    assert_eq!(writer.initialize()["result"]["serverInfo"]["name"], "open-second-brain-writer");
    assert_eq!(
        column(&writer.tools().into(), "name"),
        [
            "brain_feedback",
            "brain_apply_evidence",
            "brain_note",
            "brain_pinned_context",
            "brain_context"
        ]
    );
    assert_has(
        &writer.refusal("brain_search", json!({ "query": "x" })),
        "not in the `writer` profile",
    );
    assert_has(&sandbox.run("mcp --tool-profile cor").fails(2), "did you mean `core`?");
}

#[test]
fn a_profile_is_one_row_of_the_machines_policy() {
    let sandbox = Sandbox::bare();
    let policy = "policy = 'tools'\nparams.profile = 'reader'\ntables.profiles.reader.tools = ['brain_search']";
    sandbox.write_home(".config/open-second-brain/policies/tools.toml", policy);
    assert_eq!(column(&offered(&sandbox, "").into(), "name"), ["brain_search"]);
}

#[test]
fn a_removed_alias_names_a_replacement_that_answers() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    let policy: toml::Table =
        std::fs::read_to_string(source("policies/tools.toml")).unwrap().parse().unwrap();
    let removed = policy["tables"]["removed"].as_table().unwrap();
    let tools = agent.tools();
    assert_eq!(removed.len(), 18);
    for (name, row) in removed {
        let tool = row["tool"].as_str().unwrap();
        let view = row["view"].as_str().unwrap();
        let error = agent.try_call(name, json!({}))["error"].take();
        assert_eq!(error["code"], -32602);
        assert_has(
            error["message"].as_str().unwrap(),
            &format!("call {tool} with view: \"{view}\""),
        );
        assert!(tools.iter().all(|listed| listed["name"] != *name));
        let replacement = tools.iter().find(|listed| listed["name"] == tool).unwrap();
        assert!(
            replacement["inputSchema"]["properties"]["view"]["enum"]
                .as_array()
                .unwrap()
                .contains(&json!(view))
        );
    }
}

#[test]
fn an_argument_that_would_be_ignored_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::new(&sandbox, &sandbox.home);
    for tool in agent.tools() {
        let properties = tool["inputSchema"]["properties"].as_object().unwrap();
        let selector = properties
            .iter()
            .next()
            .filter(|(name, _)| ["view", "op", "action", "operation"].contains(&name.as_str()));
        let forms = selector.map_or(vec![json!({})], |(name, schema)| {
            schema["enum"]
                .as_array()
                .unwrap()
                .iter()
                .map(|variant| json!({ name: variant }))
                .collect()
        });
        for mut arguments in forms {
            arguments["agent_scope"] = "all".into();
            assert_has(
                &agent.refusal(tool["name"].as_str().unwrap(), arguments),
                "unknown field `agent_scope`",
            );
        }
    }
    assert_has(
        &agent.refusal("brain_brief", json!({ "view": "daily", "month": "2026-03" })),
        "unknown field `month`",
    );
    assert_has(&agent.refusal("brain_brief", json!({ "view": "dayly" })), "did you mean `daily`?");
    assert_has(&agent.refusal("brain_brief", json!({})), "the `view` is missing");
}

#[test]
fn a_limit_comes_with_a_cursor_or_a_reason() {
    let reasons = [
        (
            "brain_search",
            "a ranking shifts with every write, so a second page would not continue the first",
        ),
        ("brain_file_context", "it is a search"),
        ("brain_truth", "it pages by `since`"),
    ];
    let tools = offered(&Sandbox::bare(), "");
    let takes = |tool: &Value, name: &str| tool["inputSchema"]["properties"][name].is_object();
    let capped = tools.iter().filter(|tool| {
        (takes(tool, "limit") || takes(tool, "raw_limit")) && !takes(tool, "cursor")
    });
    assert_eq!(capped.map(|tool| &tool["name"]).collect::<Vec<_>>(), reasons.map(|(name, _)| name));
    let walking = tools
        .iter()
        .filter(|tool| takes(tool, "cursor"))
        .map(|tool| tool["name"].as_str().unwrap());
    assert!(walking.sorted().eq(crate::walks::WALKS.iter().map(|walk| walk.tool).sorted()));
}

#[test]
fn the_documented_table_is_the_servers() {
    let sandbox = Sandbox::bare();
    let daily = offered(&sandbox, "--tool-profile daily");
    let rows = offered(&sandbox, "").into_iter().map(|tool| {
        let schema = &tool["inputSchema"];
        let hints = &tool["annotations"];
        let arguments = schema["properties"].as_object().unwrap().iter().map(|(name, property)| {
            let is_needed =
                schema["required"].as_array().is_some_and(|needed| needed.contains(&json!(name)));
            let choices = property["enum"].as_array().map(|choices| {
                format!(
                    " ({})",
                    choices.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
                )
            });
            format!(
                "{0}{name}{0}{1}",
                if is_needed { "**" } else { "" },
                choices.unwrap_or_default()
            )
        });
        format!(
            "| `{}` | {} | {} | {} | {} |\n",
            tool["name"].as_str().unwrap(),
            if daily.contains(&tool) { "yes" } else { "" },
            if hints["readOnlyHint"] == true { "" } else { "yes" },
            tool["description"].as_str().unwrap(),
            arguments.collect::<Vec<_>>().join(", "),
        )
    });
    let table = format!(
        "| Tool | In `daily` | Writes | Does | Arguments |\n|---|---|---|---|---|\n{}",
        rows.collect::<String>()
    );

    let marker = "<!-- generated -->\n";
    let page = std::fs::read_to_string(source("docs/mcp.md")).unwrap().replace("\r\n", "\n");
    let parts: Vec<_> = page.split(marker).collect();
    crate::sandbox::assert_generated("docs/mcp.md", &[parts[0], &table, parts[2]].join(marker));
}

#[test]
fn an_agent_may_ask_why_of_its_own_project_alone() {
    let sandbox = Sandbox::new();
    let [ferry, blog] = ["ferry", "blog"]
        .map(|name| sandbox.repository(name, Some(&format!("git@example.org:{name}"))));
    let mut other = Agent::new(&sandbox, &blog);
    other.remember("hush-hush", "Say nothing");
    other.feedback(1, "hush-more", "positive", "Say less");
    let mut agent = Agent::new(&sandbox, &ferry);
    agent.remember("tabs", "Use tabs");
    agent.feedback(1, "short-lines", "positive", "Keep lines short");
    let override_ = "policy = 'learning'\n[[rules.band]]\nid = 'mine'\nwhen = 'confidence.applied > 9'\nthen = { band = 'high' }";
    sandbox.write_home(".config/open-second-brain/policies/learning.toml", override_);

    let why =
        agent.call("policy_explain", json!({ "decision": "learning.band", "subject": "tabs" }));
    assert_eq!(why["outcome"], json!({ "band": "low" }));
    assert_eq!(why["tried"][0]["origin"], "~/.config/open-second-brain/policies/learning.toml:2");
    let facts = json!({ "confidence": { "applied": 10 } });
    assert_eq!(
        agent.call("policy_explain", json!({ "decision": "learning.band", "facts": facts }))["rule"],
        "mine"
    );
    assert_has(
        &agent.refusal("policy_explain", json!({ "decision": "learning.promote" })),
        "short-lines",
    );
    for decision in ["review", "inject", "promote", "triage", "remember", "share"] {
        for subject in [None, Some("hus")] {
            let reply = agent.refusal(
                "policy_explain",
                json!({ "decision": format!("learning.{decision}"), "subject": subject }),
            );
            assert_lacks(&reply, "hush");
        }
    }
}
