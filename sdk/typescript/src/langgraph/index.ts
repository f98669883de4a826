/**
 * Runs a LangGraph thread under a lease. After a hold no node starts and no checkpoint is saved.
 *
 * @module
 */

export { currentLease, delegate } from "./nodes.js";
export { propose, waitForProposals } from "./proposals.js";
export { type FencedSaver, fenced } from "./saver.js";
export { ownThread, type Thread, type ThreadOptions } from "./thread.js";
