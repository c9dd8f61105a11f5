// The bar above every page.

import { h } from '../lib/dom.js';
import { badge, who } from '../lib/parts.js';
import { href } from '../lib/route.js';

export const headerContent = ({ visitor, pages, current, onSignOut }) => [
  h('button.skip', { onclick: () => document.querySelector('main').focus() }, 'Skip to the content'),
  h('div.brand', {}, h('img', { src: 'icon.svg', alt: '', width: 24, height: 24 }), h('b', {}, 'gridgate'), h('span.muted', {}, visitor.site)),
  h('nav', { 'aria-label': 'Pages' }, pages.map(page => h('a', { href: href(page.path), 'aria-current': page === current && 'page' }, page.title))),
  h('div.visitor', {},
    visitor.name && who(visitor.name),
    visitor.admin && badge('admin', 'quiet'),
    visitor.session && h('button', { onclick: onSignOut }, 'Sign out')),
];
