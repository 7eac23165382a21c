// Builds elements. A string only ever becomes a text node, so no name or comment can be markup.

export type Child = Node | string | null | undefined | false | Child[];
type Attributes = Record<string, string | number | boolean | undefined | ((event: never) => void)>;

function nodesOf(child: Child): (Node | string)[] {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  return child ? [child] : [];
}

export function fill<T extends Element>(element: T, ...children: Child[]): T {
  element.replaceChildren(...nodesOf(children));
  return element;
}

function build<T extends Element>(element: T, attributes: Attributes, children: Child[]): T {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), value as EventListener);
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  return fill(element, children);
}

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A form that calls `act` in place of being sent. */
export function form(className: string, act: () => void, ...children: Child[]): HTMLFormElement {
  const onsubmit = (event: Event) => {
    event.preventDefault();
    act();
  };
  return h("form", { class: className, onsubmit }, children);
}
