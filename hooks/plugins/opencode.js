// o2b's plugin for opencode: the rules, capture and the guard. `o2b install --target opencode` writes it.

import { capture, hook, rules, textOf } from "./o2b/hook.js";

/**
 * @import { Part, Session } from "./o2b/hook.js"
 *
 * @typedef {{ parentID?: string, directory?: string }} SessionInfo
 * @typedef {{ session: { get(request: { path: { id: string } }): Promise<{ data?: SessionInfo }> } }} Client
 * @typedef {{ sessionID: string, tool: string }} ToolCall
 * @typedef {Part & { id: string, synthetic?: boolean }} MessagePart
 */

const isHeadless = process.argv.includes("run");

/**
 * `opencode run` puts quotes around an argument that has a space.
 *
 * @param {string} prompt
 * @returns {string}
 */
function unquoted(prompt) {
  return /^".*"$/s.test(prompt) ? prompt.slice(1, -1).replaceAll('\\"', '"') : prompt;
}

/** @param {{ directory: string, client: Client }} host */
export async function o2b({ directory, client }) {
  /** @type {Map<string, Session>} */
  const sessions = new Map();
  /** @type {Map<string, string>} */
  const answers = new Map();
  /** @type {Map<string, string | undefined>} */
  const rulesOf = new Map();

  /**
   * @param {string} id
   * @returns {Promise<Session>}
   */
  async function sessionOf(id) {
    const known = sessions.get(id);
    if (known) return known;
    const info = (await client.session.get({ path: { id } }).catch(() => undefined))?.data;
    const unattended = isHeadless ? "run" : undefined;
    const session = { session: id, cwd: info?.directory ?? directory, parent: info?.parentID, unattended };
    sessions.set(id, session);
    return session;
  }

  return {
    /** @type {(input: { sessionID: string }, output: { parts: MessagePart[] }) => Promise<void>} */
    "chat.message": async ({ sessionID }, { parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const text = await capture(await sessionOf(sessionID), isHeadless ? unquoted(textOf(typed)) : textOf(typed));
      rulesOf.set(sessionID, await rules(await sessionOf(sessionID)));
      // In the message, since a change to the system prompt would void the provider's cache.
      const last = typed.at(-1);
      if (text && last) parts.push({ ...last, id: `${last.id}o2b`, text, synthetic: true });
    },

    /** @type {(input: { sessionID?: string }, output: { system: string[] }) => Promise<void>} */
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const text = sessionID && rulesOf.get(sessionID);
      if (text) system.push(text);
    },

    /** @type {(input: ToolCall, output: { args: unknown }) => Promise<void>} */
    "tool.execute.before": async ({ sessionID, tool }, { args }) => {
      const { deny } = await hook("pretool-host-backup", { ...(await sessionOf(sessionID)), tool, input: args });
      if (deny) throw new Error(deny);
    },

    /** @type {(input: ToolCall & { args: unknown }, result: { output?: string }) => Promise<void>} */
    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      const { context } = await hook("post-write-reminder", { ...(await sessionOf(sessionID)), tool, input: args });
      if (context) result.output = `${result.output ?? ""}\n\n${context}`;
    },

    /** @type {(input: { sessionID: string }, output: { text: string }) => Promise<void>} */
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      answers.set(sessionID, text);
    },

    /** @type {(input: { event: { type: string, properties: { sessionID: string } } }) => Promise<void>} */
    event: async ({ event }) => {
      if (event.type !== "session.idle") return;
      const { sessionID } = event.properties;
      await hook("turn-end", { ...(await sessionOf(sessionID)), answer: answers.get(sessionID) });
    },
  };
}
