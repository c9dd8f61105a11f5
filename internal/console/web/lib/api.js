// Calls the gateway. A refusal is thrown as an Error with its code, and `passes` if trying again may help.

import { withQuery } from './route.js';

const patienceSeconds = 45;

let doubt = () => {};

/** Has a function called whenever a refusal suggests that the session is over. */
export const onDoubt = check => { doubt = check; };

export const apiURL = (path, query) => withQuery(`/api/v1${path}`, query);

async function send(method, url, body) {
  let response;
  let text;
  try {
    response = await fetch(url, {
      method, signal: AbortSignal.timeout(patienceSeconds * 1000),
      ...body && { body: JSON.stringify(body), headers: { 'Content-Type': 'application/json' } },
    });
    text = await response.text();
  } catch {
    throw Object.assign(new Error('the gateway does not answer'), { passes: true });
  }
  const { ok, status, headers } = response;
  const json = headers.get('Content-Type')?.startsWith('application/json') ? JSON.parse(text) : undefined;
  if (ok) return { json, text, headers };
  const message = json?.message ?? (text.trim().slice(0, 300) || `the gateway answered with the status ${status}`);
  throw Object.assign(new Error(message), { code: json?.code, passes: status === 429 || status >= 500 });
}

async function call(method, path, query, body) {
  try {
    return await send(method, apiURL(path, query), body);
  } catch (error) {
    if (error.code === 'denied') doubt();
    throw error;
  }
}

export const get = async (path, query) => (await call('GET', path, query)).json;

export const post = async (path, body) => (await call('POST', path, {}, body)).json;

/** The end of a job's stream, and how many bytes come before it. */
export async function tail(path, bytes) {
  const { text, headers } = await call('GET', path, { offset: -bytes, limit: bytes });
  return { text, skipped: Number(headers.get('Gridgate-Offset')) };
}

/** Gives {value} or {error}, for a part of a page whose failure should leave the rest standing. */
export const settled = promise => promise.then(value => ({ value }), error => ({ error }));

const session = async (method, body) => (await send(method, '/console/session', body)).json;

export const whoAmI = () => session('GET');

export const signIn = proof => session('POST', proof);

export const signOut = () => session('DELETE');
