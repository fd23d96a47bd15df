// o2b's extension for Pi: the rules, capture and the guard. `o2b install --target pi` writes it.

import { capture, endTurn, hook, rules } from "./o2b/hook.js";

/**
 * @import { Message, Part, Session } from "./o2b/hook.js"
 *
 * @typedef {object} Context
 * @property {string} cwd
 * @property {boolean} hasUI
 * @property {{ getSessionId(): string }} sessionManager
 * @property {{ confirm(title: string, text: string): Promise<boolean> }} ui
 *
 * @typedef {object} Events
 * @property {{ reason: string }} session_start
 * @property {{ text: string, source: string }} input
 * @property {{ systemPrompt: string }} before_agent_start
 * @property {{ toolName: string, input: unknown }} tool_call
 * @property {{ toolName: string, input: unknown, content: Part[], isError: boolean }} tool_result
 * @property {{ messages: Message[] }} agent_end
 */

/**
 * @param {Context} context
 * @returns {Session}
 */
function sessionOf(context) {
  return {
    session: context.sessionManager.getSessionId(),
    cwd: context.cwd,
    unattended: context.hasUI ? undefined : "print",
  };
}

/** @param {{ on<Name extends keyof Events>(name: Name, handler: (event: Events[Name], context: Context) => unknown): void }} pi */
export default function (pi) {
  let source = "startup";
  let toldWithPrompt = "";

  pi.on("session_start", (event) => {
    source = event.reason;
  });

  pi.on("input", async (event, context) => {
    toldWithPrompt = event.source === "extension" ? "" : await capture(sessionOf(context), event.text);
  });

  pi.on("before_agent_start", async (event, context) => {
    const text = await rules({ ...sessionOf(context), source });
    const content = toldWithPrompt;
    toldWithPrompt = "";
    return {
      systemPrompt: text ? `${event.systemPrompt}\n\n${text}` : undefined,
      message: content ? { customType: "o2b", content, display: false } : undefined,
    };
  });

  pi.on("tool_call", async (event, context) => {
    const { deny, ask } = await hook("pretool-host-backup", {
      ...sessionOf(context),
      tool: event.toolName,
      input: event.input,
    });
    const isAgreed = ask && context.hasUI && (await context.ui.confirm("Run this call?", ask));
    const reason = isAgreed ? undefined : (deny ?? ask);
    return reason ? { block: true, reason } : undefined;
  });

  pi.on("tool_result", async (event, context) => {
    if (event.isError) return undefined;
    const reply = await hook("post-write-reminder", {
      ...sessionOf(context),
      tool: event.toolName,
      input: event.input,
    });
    return reply.context ? { content: [...event.content, { type: "text", text: reply.context }] } : undefined;
  });

  pi.on("agent_end", (event, context) => endTurn(sessionOf(context), event.messages));
}
