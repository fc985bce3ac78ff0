// SVG as text. Whatever goes through `text` or into an attribute stays text.

type Attributes = Record<string, string | number | undefined>

function escaped(value: string | number): string {
  // XML has no way to write most control characters.
  return String(value)
    .replace(/\p{Cc}/gu, ' ')
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`)
}

/** `children` are markup. */
export function element(name: string, attributes: Attributes, ...children: string[]): string {
  const written = Object.entries(attributes).map(([key, value]) =>
    value === undefined ? '' : ` ${key}="${escaped(value)}"`,
  )
  const open = `<${name}${written.join('')}`
  return children.length === 0 ? `${open}/>` : `${open}>${children.join('\n')}</${name}>`
}

export function text(content: string, attributes: Attributes, name = 'text'): string {
  return element(name, attributes, escaped(content))
}
