import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { filesUnder, root, scratchFolder, tsc } from './support.js'

const pages = ['README.md', 'CONTRIBUTING.md', ...filesUnder('docs', '.md'), ...filesUnder('examples', '.md')]
const read = (page) => readFileSync(join(root, page), 'utf8')
const prose = (page) => read(page).replace(/^ *```.*?^ *```/gms, '')

/** The anchors that GitHub makes of a page's headings. */
function anchorsOf(page) {
  const headings = prose(page).match(/(?<=^#+ ).*/gm) ?? []
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )
}

test('every TypeScript sample compiles', () => {
  const folder = scratchFolder()
  const files = pages.flatMap((page) =>
    [...read(page).matchAll(/^ *```(?:ts|typescript)\n(.*?)^ *```/gms)].map(({ 1: code, index }) => {
      const line = read(page).slice(0, index).split('\n').length
      const file = join(folder, `${page.replaceAll('/', '-')}-line-${line}.ts`)
      writeFileSync(file, `${code}\nexport {}\n`)
      return file
    }),
  )
  expect(files.length).toBeGreaterThan(30)
  expect(tsc('tsconfig.json', { files, include: [] })).toBe('')
})

test('every link leads to a file, and to a heading that is there', () => {
  const links = pages.flatMap((page) =>
    [...prose(page).matchAll(/\]\(([^)\s]+)\)|\bsrc="([^"]+)"/g)].map(([, link, image]) => [
      page,
      link ?? image,
    ]),
  )
  const broken = links.filter(([page, link]) => {
    if (link.startsWith('https://')) return !URL.canParse(link)
    const [path, anchor] = link.split('#')
    const target = path ? join(dirname(page), path) : page
    return !existsSync(join(root, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor))
  })
  expect(links.length).toBeGreaterThan(50)
  expect(broken).toEqual([])
})

test("every page is in the README's table", () => {
  expect(filesUnder('docs', '.md').filter((page) => !read('README.md').includes(`](${page})`))).toEqual([])
})

test('every exported function is in the manual', async () => {
  const manual = pages.map(read).join('\n')
  const names = Object.keys({
    ...(await import('hono-spillway')),
    ...(await import('hono-spillway/testing')),
  })
  expect(names.filter((name) => !new RegExp(`\`${name}\\b`).test(manual))).toEqual([])
})
