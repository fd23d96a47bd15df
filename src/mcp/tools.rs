//! The tools: each is a description, and the operation that the CLI also calls.

use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::Effect::{Overwrites, Reads, Records};
use super::tool::Replies::{Guidance, Plain, Quotes, Source};
use super::tool::Tool;
use crate::authoring::explain;
use crate::brain::tools::ToolName;
use crate::compat::{
    agents, analytics, decisions, generations, maintenance, mentions, pages, schema, trace, truth,
    write_session,
};
use crate::env::Context;
use crate::error::Result;
use crate::learning::session::SessionContext;
use crate::learning::{dream, evidence, feedback, note, query, scratchpad};
use crate::notes::{stub, target, write};
use crate::search::{expand, find, links};
use crate::sessions::receipts::{self, Occasion};
use crate::sessions::{self, turns};
use crate::skills::{self, library, queue};
use crate::status::{brief, doctor};
use crate::triggers;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NoArguments {}

fn context_pack(context: &Context, _: &NoArguments) -> Result<SessionContext> {
    receipts::inject(context, Occasion::Asked, None)
}

pub fn tool(name: ToolName) -> Tool {
    match name {
        ToolName::BrainFeedback => Tool::new(Records, feedback::feedback,
            "Record that the user corrected you or stated how they want things done. Call it in the same turn, \
            once for each point. It is a rule of this project from the next session."),
        ToolName::BrainApplyEvidence => Tool::new(Records, evidence::apply_evidence,
            "Record that a piece of your work followed a rule, broke it, or showed it to be outdated. \
            Use confirms a rule on trial, and a broken rule is shown higher up."),
        ToolName::BrainNote => Tool::new(Records, note::note,
            "Add a line to today's log, for a decision or milestone that is not a rule."),
        ToolName::BrainContext => Tool::new(Reads, context_pack,
            "Get the user's rules for this project, best first, and its scratchpad. \
            Call it when a session starts without them.").replying(Plain),
        ToolName::BrainPinnedContext => Tool::new(Overwrites, scratchpad::scratchpad,
            "Read or change this project's scratchpad: working notes that later sessions are shown as data. \
            For a rule, use brain_feedback.").replying(Source),
        ToolName::BrainQuery => Tool::new(Reads, query::query,
            "Look up one rule with its evidence, one topic with its signals, or the log since a time. \
            Give exactly one of preference, topic and since."),
        ToolName::BrainDream => Tool::new(Records, dream::dream,
            "Count the evidence for each rule now. It runs by itself, so call it only if the user asks."),
        ToolName::BrainSearch => Tool::new(Reads, find::search,
            "Search the user's notes, rules and log. Gives the best pages, each with a snippet and its lines."),
        ToolName::BrainSearchExpand => Tool::new(Reads, expand::expand,
            "Read a note in chunks, by a search result's chunk_id or by its path.").replying(Source),
        ToolName::BrainFileContext => Tool::new(Reads, find::file_context,
            "Find what the notes say about a source file, before you change it."),
        ToolName::BrainBacklinks => Tool::new(Reads, links::backlinks,
            "List the pages and log events that link to a note or a rule."),
        ToolName::BrainUnlinkedMentions => Tool::new(Reads, mentions::mentions,
            "List the lines that name a note without linking to it."),
        ToolName::SecondBrainQuery => Tool::new(Reads, pages::pages,
            "List the vault's pages with their properties, in path order."),
        ToolName::BrainCreateNote => Tool::new(Records, write::create,
            "Create a note in the user's vault, outside Brain/. It never replaces one."),
        ToolName::BrainUpdateNote => Tool::new(Overwrites, write::update,
            "Set a note's properties, or replace its text. Its private parts stay, and the user can undo it."),
        ToolName::BrainAppendNote => Tool::new(Records, write::append,
            "Add a paragraph to the end of a note."),
        ToolName::BrainWrites => Tool::new(Reads, target::writes,
            "List the notes that agents have written, newest first.").by("action"),
        ToolName::BrainWriteSession => Tool::new(Overwrites, write_session::session,
            "Write a note in steps: open a session, then submit text until it passes its checks. \
            Only the user approves one that needs review.").by("op").replying(Quotes),
        ToolName::BrainScaffoldStub => Tool::new(Records, stub::stub,
            "List the links that lead to no note, or make a first page for one.").by("action").replying(Quotes),
        ToolName::BrainBrief => Tool::new(Records, brief::brief,
            "Get a brief on the memory: for the morning, for a period, or on its health. The morning one marks the triggers that it shows as delivered.").by("view").replying(Quotes),
        ToolName::BrainAnalytics => Tool::new(Reads, analytics::analytics,
            "Look back over the log, a rule's history, a note's links, or what is still open.").by("view"),
        ToolName::SchemaInspect => Tool::new(Reads, schema::inspect,
            "Compare the types that the vault declares with those that its records use.").by("view"),
        ToolName::BrainEventTrace => Tool::new(Reads, trace::trace,
            "List one day's log events, each with the context receipts and generation reports behind it."),
        ToolName::BrainAgentQuery => Tool::new(Reads, agents::query,
            "List the signals, rules and log events that agents contributed, newest first."),
        ToolName::BrainAgentDiff => Tool::new(Reads, agents::diff,
            "Compare agents by the topics that they contributed to."),
        ToolName::BrainTruth => Tool::new(Records, truth::truth,
            "Record a fact about an entity, or ask what is claimed and where sources disagree.").by("operation").replying(Quotes),
        ToolName::BrainDecision => Tool::new(Records, decisions::decision,
            "Record a decision and how it turned out, or look up earlier ones.").by("action").replying(Quotes),
        ToolName::BrainSessionGrep => Tool::new(Reads, turns::grep,
            "Find words in this project's imported agent sessions, best match first."),
        ToolName::BrainSessionExpand => Tool::new(Reads, turns::expand,
            "Read an imported session, turn by turn."),
        ToolName::BrainContextReceipts => Tool::new(Reads, receipts::receipts,
            "See which rules each session was given.").by("operation"),
        ToolName::BrainGenerationReports => Tool::new(Records, generations::reports,
            "Report the model and tokens of a generation that you ran for o2b, or list such reports. \
            The prompt is not stored.").by("action").replying(Quotes),
        ToolName::BrainTrigger => Tool::new(Records, triggers::operations::trigger,
            "Scan the memory for what needs attention, such as rules that contradict each other, and answer those findings. \
            Silence one only if the user says so.").by("operation").replying(Quotes),
        ToolName::BrainMaintenance => Tool::new(Records, maintenance::maintenance,
            "Run the routine work, or read the journal of such runs.").by("operation").replying(Quotes),
        ToolName::BrainSkillProposals => Tool::new(Records, skills::queue::answer,
            "See the skill rewrites that wait for the user. Reject one only if they say so.").by("operation").replying(Quotes),
        ToolName::BrainSkillRewriteStatus => Tool::new(Reads, queue::status,
            "See a skill's frozen benchmark, its latest verdicts and its pending rewrite."),
        ToolName::ListSkills => Tool::new(Reads, |context, NoArguments {}| library::list(context),
            "List the skills: the user's own, and those that come with o2b.").replying(Guidance),
        ToolName::GetSkill => Tool::new(Reads, library::get,
            "Read a skill, or a file in its folder.").replying(Guidance),
        ToolName::BrainDoctor => Tool::new(Reads, doctor::doctor,
            "Check the memory, its policies and the hosts' files. Each finding has the command that the user runs to heal it."),
        ToolName::PolicyExplain => Tool::new(Reads, explain::answer,
            "Ask why o2b decides as it does: each policy rule tried, the values that it read, and the one that decided."),
    }
}
