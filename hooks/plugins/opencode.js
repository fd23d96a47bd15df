// o2b's plugin for opencode: the rules, capture and the guard. `o2b install --target opencode` writes it.

import { capture, hook, rules, textOf } from "./o2b/hook.js";

/**
 * @import { Part, Session } from "./o2b/hook.js"
 *
 * @typedef {{ parentID?: string, directory?: string }} SessionInfo
 * @typedef {{ session: { get(request: { path: { id: string } }): Promise<{ data?: SessionInfo }> } }} Client
 * @typedef {{ sessionID: string, tool: string }} ToolCall
 */

/** @param {{ directory: string, client: Client }} host */
export async function o2b({ directory, client }) {
  /** @type {Map<string, Session>} */
  const sessions = new Map();
  /** What the agent is told with each session's latest prompt. @type {Map<string, string>} */
  const toldWithPrompt = new Map();
  /** @type {Map<string, string>} */
  const answers = new Map();

  /**
   * @param {string} id
   * @returns {Promise<Session>}
   */
  async function sessionOf(id) {
    const known = sessions.get(id);
    if (known) return known;
    const info = (await client.session.get({ path: { id } }).catch(() => undefined))?.data;
    const unattended = process.argv.includes("run") ? "run" : undefined;
    const session = { session: id, cwd: info?.directory ?? directory, parent: info?.parentID, unattended };
    sessions.set(id, session);
    return session;
  }

  return {
    /** @type {(input: { sessionID: string }, output: { parts: (Part & { synthetic?: boolean })[] }) => Promise<void>} */
    "chat.message": async ({ sessionID }, { parts }) => {
      const typed = textOf(parts.filter((part) => !part.synthetic));
      toldWithPrompt.set(sessionID, await capture(await sessionOf(sessionID), typed));
    },

    /** @type {(input: { sessionID?: string }, output: { system: string[] }) => Promise<void>} */
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!sessionID) return;
      const texts = [await rules(await sessionOf(sessionID)), toldWithPrompt.get(sessionID)];
      system.push(...texts.flatMap((text) => text || []));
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
