declare module 'pokersolver' {
  interface Solved {
    /** 1 for high card, up to 9 for a straight flush. */
    rank: number
    descr: string
    /** Best first. A flush lists its whole suit, and the ace of a five-high straight has the value `1`. */
    cards: { value: string; suit: string }[]
  }
  const pokersolver: { Hand: { solve(cards: string[]): Solved } }
  export default pokersolver
}
