/** The lobby's running tables. A row stays where it is for as long as it is listed, so none moves from under a finger. */

import { SEATS, type TableSummary } from '../protocol.js'
import { element, find, onPress, setText } from './dom.js'
import { counted, whole } from './format.js'

function row(join: () => void) {
  const name = element('h3')
  const company = element('p', 'muted')
  const button = element('button', 'button')
  onPress(button, join)
  return {
    root: element('li', 'panel', element('div', '', name, company), button),
    render({ people, bots, name: title }: TableSummary) {
      const verb = people < SEATS ? 'Join' : 'Watch'
      setText(name, title)
      setText(company, counted(people, 'person', 'people') + (bots ? `, ${counted(bots, 'bot')}` : ''))
      setText(button, verb)
      button.setAttribute('aria-label', `${verb} ${title}`)
    },
  }
}

export function tableList(join: (id: string) => void) {
  const list = find('#tables')
  const rows = new Map<string, ReturnType<typeof row>>()

  return ({ tables, total }: { tables: TableSummary[]; total: number }): void => {
    for (const [id, { root }] of rows) {
      if (tables.some((table) => table.id === id) || root.contains(document.activeElement)) continue
      root.remove()
      rows.delete(id)
    }
    for (const table of tables) {
      const known = rows.get(table.id) ?? row(() => join(table.id))
      if (!rows.has(table.id)) list.append(known.root)
      rows.set(table.id, known)
      known.render(table)
    }
    find('#no-tables').hidden = total > 0
    setText(find('#table-count'), total ? whole(total) : '')
  }
}
