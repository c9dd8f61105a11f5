// Keeps a part of a page up to date. A tab that is hidden asks the gateway nothing.

import { h, render } from './dom.js';
import { problem } from './parts.js';

/**
 * Shows draw(await load()) in a new element, and again after every(data) seconds unless that is zero. If a load fails,
 * the last view stays under a notice. It ends with the signal.
 */
export function live({ signal, load, draw, every }) {
  const retrySeconds = 5;
  const notice = h('div');
  const view = h('div.stack', { 'aria-busy': 'true' }, h('p.loading', {}, 'Loading…'));
  let timer;
  let latest = 0;
  let shown = false;

  async function refresh() {
    clearTimeout(timer);
    const turn = ++latest;
    const [{ value: data, reason: error }] = await Promise.allSettled([load()]);
    if (turn !== latest || signal.aborted) return;
    if (!error) {
      render(view, draw(data));
    } else if (!shown || !error.passes) {
      render(view);
    }
    shown = !error || (shown && error.passes);
    render(notice, error && problem(error.message, shown && 'What you see may be out of date.', error.passes && 'Trying again…'));
    view.removeAttribute('aria-busy');
    const seconds = error ? error.passes && retrySeconds : every(data);
    if (seconds) timer = setTimeout(() => document.hidden || refresh(), seconds * 1000);
  }

  document.addEventListener('visibilitychange', () => document.hidden || refresh(), { signal });
  signal.addEventListener('abort', () => clearTimeout(timer));
  refresh();
  return { element: h('div.stack', {}, notice, view), refresh };
}
