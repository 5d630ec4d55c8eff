// Sending data and files to the studio's routes.

import { request } from "./dom.js";

/**
 * Send JSON, and return the answer.
 * @param {string} path
 * @param {object} query
 * @param {any} body
 */
export function post(path, query = {}, body = {}) {
  return request(path, query, body);
}

/**
 * Send files to one of the studio's routes, and return its answer.
 * @param {string} path
 * @param {FormData} body
 */
export async function postFiles(path, body) {
  const reply = await fetch(`/nadir/${path}`, { method: "POST", body }).catch(() => null);
  const answer = await reply?.json().catch(() => null);
  if (reply?.ok) return answer;
  throw new Error(answer?.message ?? "The files could not be copied; choose them again.");
}
