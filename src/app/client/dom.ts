/** The little that the pages need of the DOM. Nothing here parses markup, so whatever a player typed stays text. */

export function find<T extends Element = HTMLElement>(selector: string, root: ParentNode = document): T {
  const found = root.querySelector<T>(selector)
  if (!found) throw new Error(`The page has no ${selector}`)
  return found
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = '',
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag)
  if (className) made.className = className
  made.append(...children)
  return made
}

export function svgElement(tag: string, attributes: Record<string, string> = {}): SVGElement {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag)
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value)
  return made
}

/** Leaves equal text alone: rewriting it would drop a selection and make a live region repeat itself. */
export function setText(node: Node, text: string): void {
  if (node.textContent !== text) node.textContent = text
}

/** Unlike `disabled`, this lets a control keep the focus while it has nothing to do. */
export function setEnabled(control: Element, enabled: boolean): void {
  control.setAttribute('aria-disabled', String(!enabled))
}

export function onPress(button: HTMLElement, press: () => void): void {
  button.addEventListener('click', () => {
    if (button.getAttribute('aria-disabled') !== 'true') press()
  })
}
