// o2b's plugin for OpenClaw: the rules, capture and the guard. `o2b install --target openclaw` writes it.

import { capture, endTurn, hook, rules } from "./o2b/hook.js";

/**
 * @import { Message, Session } from "./o2b/hook.js"
 *
 * @typedef {object} Context
 * @property {string} [sessionId]
 * @property {string} [sessionKey]
 * @property {string} [workspaceDir]
 * @property {string} [trigger]
 * @property {string} [senderId]
 * @property {{ kind: string }} [inputProvenance]
 *
 * @typedef {object} Events
 * @property {{ prompt: string, currentUserMessage?: string }} before_prompt_build
 * @property {{ toolName: string, params: unknown }} before_tool_call
 * @property {{ toolName: string, params: unknown, error?: string }} after_tool_call
 * @property {{ messages: Message[] }} agent_end
 */

/** Each session's folder, which the hooks of a tool call are not told. @type {Map<string | undefined, string>} */
const folders = new Map();

/**
 * @param {Context} context
 * @returns {Session}
 */
function sessionOf({ sessionId, sessionKey, workspaceDir, trigger, senderId, inputProvenance }) {
  if (workspaceDir) folders.set(sessionId, workspaceDir);
  // Anyone in a chat channel may be the sender.
  const isTheUser = trigger === "user" && !senderId && (inputProvenance?.kind ?? "external_user") === "external_user";
  return {
    session: sessionId,
    cwd: folders.get(sessionId),
    parent: sessionKey?.includes(":subagent:") ? sessionKey : undefined,
    unattended: isTheUser ? undefined : "not the user",
  };
}

export default {
  id: "o2b",
  name: "Open Second Brain",
  /** @param {{ on<Name extends keyof Events>(name: Name, handler: (event: Events[Name], context: Context) => unknown): void }} api */
  register(api) {
    api.on("before_prompt_build", async (event, context) => {
      const session = sessionOf(context);
      const told = session.unattended ? "" : await capture(session, event.currentUserMessage ?? event.prompt);
      return { appendSystemContext: await rules(session), appendContext: told || undefined };
    });

    api.on("before_tool_call", async (event, context) => {
      const { deny } = await hook("pretool-host-backup", {
        ...sessionOf(context),
        tool: event.toolName,
        input: event.params,
      });
      return deny ? { block: true, blockReason: deny } : undefined;
    });

    api.on("after_tool_call", async (event, context) => {
      if (!event.error)
        await hook("post-write-reminder", { ...sessionOf(context), tool: event.toolName, input: event.params });
    });

    api.on("agent_end", (event, context) => endTurn(sessionOf(context), event.messages));
  },
};
