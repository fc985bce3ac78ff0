// The public names of Service, Layer and the outbound layers.

export { RefusedError } from './refused-error.js'
