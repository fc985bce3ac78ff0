// A path that cannot be written is found before the run, and finding out changes no file.

import { closeSync, constants, existsSync, openSync, unlinkSync } from 'node:fs'

/** "no such file or directory", out of "ENOENT: no such file or directory, open 'a/b'". */
export function fileProblem(error: unknown): string {
  const { message } = error as Error
  return /^\w+: ([^,]+),/.exec(message)?.[1] ?? message
}

export function checkWritable(flag: string, path: string): void {
  const { O_WRONLY, O_CREAT, O_EXCL } = constants
  try {
    const existed = existsSync(path)
    closeSync(openSync(path, existed ? O_WRONLY : O_WRONLY | O_CREAT | O_EXCL))
    if (!existed) unlinkSync(path)
  } catch (error) {
    throw new Error(`${flag}: cannot write ${path}: ${fileProblem(error)}`)
  }
}
