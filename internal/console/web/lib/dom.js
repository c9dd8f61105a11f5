// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

const handlers = ['onclick', 'onsubmit', 'oninput', 'onchange', 'onkeydown', 'onpointermove', 'onpointerleave', 'onblur', 'onclose'];

const isNothing = value => value === undefined || value === null || value === false || value === '';

// Children may be nested in arrays, and those that are nothing are left out, so that `condition && child` works.
const nodesOf = children => children.flat(Infinity).filter(child => !isNothing(child))
  .map(child => child instanceof Node ? child : document.createTextNode(child));

function setAttribute(element, name, value) {
  if (name === 'style') {
    element.style.cssText = value; // the content policy forbids the attribute itself
  } else {
    element.setAttribute(name, value);
  }
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) {
      element[name] = value;
    } else if (!isNothing(value)) {
      setAttribute(element, name, value === true ? '' : value);
    }
  }
  element.append(...nodesOf(children));
  return element;
}

/** Makes an HTML element from a tag with any classes, such as 'p.muted'. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElement(tag), { ...attributes, class: [...classes, attributes.class].filter(Boolean).join(' ') }, children);
}

export const svg = (tag, attributes, ...children) => build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const isAlike = (a, b) => a.nodeName === b.nodeName && a.dataset?.key === b.dataset?.key;

function update(old, wanted) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (!wanted.data.startsWith(old.data)) {
      old.data = wanted.data;
    } else if (wanted.length > old.length) {
      old.appendData(wanted.data.slice(old.length));
    }
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== 'open') old.removeAttribute(name); // the reader opens a <details>
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  for (const name of handlers) old[name] = wanted[name];
  render(old, [...wanted.childNodes]);
}

/** Gives parent these children. What it has already stays in place, and so do the focus, a selection and scrolling. */
export function render(parent, ...children) {
  let next = parent.firstChild;
  const removeUpTo = kept => {
    while (next !== kept) {
      const gone = next;
      next = next.nextSibling;
      gone.remove();
    }
  };
  for (const wanted of nodesOf(children)) {
    let match = next;
    while (match && wanted.dataset?.key && !isAlike(match, wanted)) match = match.nextSibling;
    if (match && isAlike(match, wanted)) {
      removeUpTo(match);
      next = match.nextSibling;
      update(match, wanted);
    } else {
      parent.insertBefore(wanted, next);
    }
  }
  removeUpTo(null);
}
