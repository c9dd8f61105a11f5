// Asks before an action, and says how it went.

import { h, render } from './dom.js';
import { sentence } from './format.js';

let fading;

export function toast(text, tone = '') {
  const region = document.getElementById('toast');
  render(region, h('p', { class: tone }, text));
  clearTimeout(fading);
  fading = setTimeout(() => render(region), tone ? 12000 : 5000);
}

function confirmed({ title, text, yes, no }) {
  return new Promise(resolve => {
    const dialog = h('dialog', { 'aria-labelledby': 'question', onclose: () => { dialog.remove(); resolve(dialog.returnValue === 'yes'); } },
      h('h2', { id: 'question' }, title),
      h('p', {}, text),
      h('div.buttons', {},
        h('button', { autofocus: true, onclick: () => dialog.close() }, no),
        h('button.danger', { onclick: () => dialog.close('yes') }, yes)));
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** A button that asks its question, if it has one, and then runs. Afterwards comes `then`, whatever the outcome. */
export function actionButton(text, { label, question, run, done, then }) {
  async function onclick() {
    if (question && !await confirmed(question)) return;
    try {
      await run();
      toast(done);
    } catch (error) {
      toast(sentence(error.message), 'bad');
    }
    then();
  }
  return h('button', { 'aria-label': label, onclick }, text);
}
