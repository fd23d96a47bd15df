#!/usr/bin/env python3
"""Calls every tool and view through the official MCP client, the `mcp` package of PyPI.

tests/official-client/run.py O2B
"""

import asyncio
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

# The folder that the server works in. The home folder is no project.
PROJECT = "ferry"
# In order, since later calls read what earlier ones wrote. Each has a text that its reply must hold.
CALLS: list[tuple[str, dict[str, Any], str]] = [
    ("brain_context", {}, "Use tabs"),
    ("brain_feedback", {"topic": "lint", "signal": "positive", "principle": "Lint first"}, "sig-"),
    ("brain_apply_evidence", {"pref_id": "tabs", "artifact": "main.rs", "result": "applied"}, "pref-tabs"),
    ("brain_note", {"text": "Shipped"}, "Brain/log/"),
    ("brain_pinned_context", {"operation": "write", "content": "Focus"}, "Focus"),
    ("brain_query", {"topic": "lint"}, "Lint first"),
    ("brain_dream", {}, "dream-"),
    ("brain_create_note", {"path": "Ferry.md", "content": "Its engine needs [[Oil]]"}, "created"),
    ("brain_create_note", {"path": "Trip.md", "content": "The ferry, see [[Ferry]]"}, "created"),
    ("brain_update_note", {"path": "Ferry.md", "frontmatter": {"schema_type": "boat"}}, "updated"),
    ("brain_append_note", {"path": "Ferry.md", "content": "It is blue"}, "appended"),
    ("brain_search", {"query": "blue"}, "Ferry.md"),
    ("brain_search_expand", {"path": "Ferry"}, "It is blue"),
    ("brain_file_context", {"file_path": "engine.rs"}, "Ferry.md"),
    ("brain_backlinks", {"id": "Ferry"}, "Trip.md"),
    ("brain_unlinked_mentions", {"id": "Ferry"}, "Trip.md"),
    ("second_brain_query", {"pattern": "trip"}, "Trip.md"),
    ("brain_writes", {}, "append"),
    ("brain_write_session", {"op": "open", "target": "Plan.md"}, "needs-llm-step"),
    ("brain_scaffold_stub", {"action": "list"}, "Oil"),
    *[("brain_brief", {"view": view}, "Shipped") for view in ("morning", "daily", "weekly", "monthly", "digest")],
    ("brain_brief", {"view": "operator"}, "1 confirmed"),
    ("brain_analytics", {"view": "timeline"}, "Shipped"),
    ("brain_analytics", {"view": "attention_flows"}, "open-loops"),
    ("brain_analytics", {"view": "belief_evolution", "topic": "tabs"}, "main.rs"),
    ("brain_analytics", {"view": "concept_synthesis", "id": "Ferry"}, "Trip.md"),
    *[("schema_inspect", {"view": view}, "paper") for view in ("active_pack", "graph", "orphans")],
    *[("schema_inspect", {"view": view}, '"page_types": 1') for view in ("packs", "stats")],
    ("schema_inspect", {"view": "lint"}, "boat"),
    ("schema_inspect", {"view": "explain_type", "token": "paper"}, '["page_types"]'),
    ("brain_event_trace", {}, "context_receipt"),
    ("brain_agent_query", {}, "Lint first"),
    ("brain_agent_diff", {}, "lint"),
    (
        "brain_truth",
        {"operation": "ingest", "entity": "Ferry", "aspect": "hull", "value": "steel", "source": "x"},
        "steel",
    ),
    ("brain_decision", {"action": "record", "title": "Paint", "chosen": "Blue"}, "decision-paint"),
    ("brain_session_grep", {"query": "sail"}, "Set sail"),
    ("brain_session_expand", {"id": "s1"}, "Set sail"),
    ("brain_context_receipts", {"operation": "list"}, "context_pack"),
    (
        "brain_generation_reports",
        {"action": "record", "handoff_kind": "context_pack", "ref": "r", "prompt": "p"},
        "ctn_",
    ),
    ("brain_trigger", {"operation": "scan"}, "knowledge_gap"),
    ("brain_maintenance", {"operation": "run"}, "reindex"),
    ("brain_skill_proposals", {"operation": "list"}, "proposals"),
    ("brain_skill_rewrite_status", {"skill_name": "triage"}, "heldout_looks"),
    ("list_skills", {}, "brain-memory"),
    ("get_skill", {"name": "brain-memory"}, "brain_feedback"),
    ("brain_doctor", {"repair": True}, "trust_verdict"),
    ("policy_explain", {"decision": "learning.inject", "subject": "tabs"}, "pinned"),
]


def prepare(o2b: str, home: Path) -> None:
    project = home / PROJECT
    project.mkdir()
    turn = {"type": "user", "sessionId": "s1", "cwd": str(project), "message": {"role": "user", "content": "Set sail"}}
    (home / "session.jsonl").write_text(json.dumps(turn))
    for command in (
        ["init"],
        ["brain", "teach", "Use tabs", "--topic", "tabs"],
        ["brain", "import-session", "session.jsonl"],
    ):
        subprocess.run(
            [o2b, *command],
            env={"HOME": str(home), "OPEN_SECOND_BRAIN_BACKGROUND_UPKEEP": "off"},
            cwd=home,
            check=True,
            capture_output=True,
        )
    (home / "SecondBrain/Brain/_brain.yaml").write_text("schema:\n  page_types: [paper]\n")


async def faults(o2b: str, home: Path) -> list[str]:
    server = StdioServerParameters(command="env", args=["-i", f"HOME={home}", o2b, "mcp"], cwd=home / PROJECT)
    async with stdio_client(server) as (reader, writer), ClientSession(reader, writer) as session:
        await session.initialize()
        listed = {tool.name for tool in (await session.list_tools()).tools}
        found = [f"{name} is not called" for name in listed - {name for name, _, _ in CALLS}]
        for name, arguments, wanted in CALLS:
            result = (await session.call_tool(name, arguments)).model_dump(by_alias=True)
            reply = json.dumps(result["structuredContent"])
            if result["isError"] or wanted not in reply or str(home) in reply:
                found.append(f"{name} {arguments} gave {reply}")
        return found


def main(o2b: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        prepare(o2b, home)
        if found := asyncio.run(faults(o2b, home)):
            sys.exit("\n".join(found))
    print(f"{len(CALLS)} calls were answered.")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()))
