/**
 * Let a hold reach a service that cannot check a grant when it commits.
 *
 * Before each call a gate shows the worker's grant to the authority, which records a permit. After
 * the call it reports how that ended. So no call begins after a hold, and the hold is partial until
 * each call under way has ended. While the authority is away, a gate refuses.
 *
 * Workers send their grant with `fetchWithGrant`.
 *
 * @module
 */

export { Gate, type GateOptions } from "./gate.js";
export { fetchWithGrant } from "./send.js";
