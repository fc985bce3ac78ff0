// First in, first out in constant time, which `Array.prototype.shift` is not on long arrays.

export class Fifo<T> {
  #incoming: T[] = []
  #outgoing: T[] = []

  push(item: T): void {
    this.#incoming.push(item)
  }

  peek(): T | undefined {
    if (this.#outgoing.length === 0 && this.#incoming.length > 0) {
      this.#outgoing = this.#incoming.reverse()
      this.#incoming = []
    }
    return this.#outgoing.at(-1)
  }

  shift(): T | undefined {
    this.peek()
    return this.#outgoing.pop()
  }
}
