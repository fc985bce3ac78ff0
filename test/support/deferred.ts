/** A promise settled by hand, to hold a handler or a service open. */
export function deferred() {
  const held = {}
  held.promise = new Promise((resolve, reject) => Object.assign(held, { resolve, reject }))
  return held
}
