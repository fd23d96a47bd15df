// What o2b's plugins share: running `o2b hook`. Every judgment is made there.
// `o2b install` writes this file and the settings beside it, and writes them again after an update.

import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";

/**
 * @typedef {object} Session
 * @property {string} [session] The host's id for it.
 * @property {string} [cwd]
 * @property {string} [source] How it has started, such as `resume`.
 * @property {string} [parent] For a subagent, the session that started it.
 * @property {string} [unattended] Set if the prompt may be from anyone but the user.
 *
 * @typedef {{ context?: string, deny?: string, ask?: string }} Reply
 * @typedef {{ type: string, text?: string }} Part
 * @typedef {{ role: string, content?: string | Part[] }} Message
 */

const TIMEOUT_MS = 10_000;

/**
 * Never throws, since a host stops the tool call if its plugin does. Without o2b, the reply is empty.
 *
 * @param {string} name
 * @param {Session & { prompt?: string, answer?: string, tool?: string, input?: unknown }} payload
 * @returns {Promise<Reply>}
 */
export async function hook(name, payload) {
  try {
    const settings = await readFile(new URL("settings.json", import.meta.url), "utf8");
    const { command, options, env } = JSON.parse(settings).hook;
    const how = { env: { ...process.env, ...env }, timeout: TIMEOUT_MS, windowsHide: true };
    /** @type {string} */
    const output = await new Promise((resolve) => {
      const child = execFile(command, ["hook", name, ...options], how, (error, stdout) => resolve(error ? "" : stdout));
      child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
    });
    return JSON.parse(output || "{}") ?? {};
  } catch {
    return {};
  }
}

/** @type {Set<string | undefined>} */
const started = new Set();

/**
 * The session's rules, for its system prompt. They are asked for at each prompt, since a session may last for weeks.
 *
 * @param {Session} session
 * @returns {Promise<string | undefined>}
 */
export async function rules(session) {
  const source = started.has(session.session) ? "resume" : session.source;
  started.add(session.session);
  return (await hook("active-inject", { ...session, source })).context;
}

/**
 * Passes a prompt on, and returns what the agent is to be told with it.
 *
 * @param {Session} session
 * @param {string} prompt
 * @returns {Promise<string>}
 */
export async function capture(session, prompt) {
  const replies = await Promise.all(
    ["session-capture", "recall-inject"].map((name) => hook(name, { ...session, prompt })),
  );
  return replies.flatMap((reply) => reply.context ?? []).join("\n");
}

/**
 * @param {Message["content"]} content
 * @returns {string}
 */
export function textOf(content = "") {
  return typeof content === "string"
    ? content
    : content.flatMap((part) => (part.type === "text" ? (part.text ?? []) : [])).join("\n");
}

/**
 * Tells o2b that the agent has answered.
 *
 * @param {Session} session
 * @param {Message[]} messages
 * @returns {Promise<void>}
 */
export async function endTurn(session, messages) {
  await hook("turn-end", {
    ...session,
    answer: textOf(messages.findLast((message) => message.role === "assistant")?.content),
  });
}
