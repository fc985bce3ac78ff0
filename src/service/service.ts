// Tower's two ideas. A service is an async function, and a layer wraps one service in another.

import { checker } from '../admission/core/options.js'
import { isGate } from '../admission/core/ticket.js'

/** An async call. The signal says that nobody wants the answer any more. */
export type Service<I, O> = (input: I, signal?: AbortSignal) => Promise<O>

/** Wraps a service with given input and output types. */
export type Layer<I, O> = (inner: Service<I, O>) => Service<I, O>

/** Never set. TypeScript infers nothing from a generic function's constraints, so it reads them here. */
interface Hints<In, Out, Own> {
  readonly '~types'?: (input: In, output: Out) => Own
}

/**
 * A layer that keeps the types of whichever service it wraps. `In` and `Out` are the least that its
 * callbacks need of them, and `Own` is an output that it may give in the service's place.
 */
export interface GenericLayer<In = unknown, Out = unknown, Own = never> extends Hints<In, Out, Own> {
  <I extends In, O extends Out>(inner: Service<I, O>): Service<I, O | Own>
}

/** A user's own layer that ignores its input. */
type AnyLayer = <I, O>(inner: Service<I, O>) => Service<I, O>

/** A `Layer` that tells the callbacks of `guard` and the rest which types they will see. */
export type LayerFor<I, O> = Layer<I, O> & Hints<I, O, O>

/**
 * Joins layers into one, outermost first, like tower's `ServiceBuilder`.
 *
 * @example
 * const send = stack(guard(smsRate), timeout(2000))(sendSms)
 */
export function stack(...layers: AnyLayer[]): GenericLayer
export function stack<In, Out, Own>(
  ...layers: (GenericLayer<In, Out, Own> | AnyLayer)[]
): GenericLayer<In, Out, unknown extends Own ? never : Own>
export function stack<I, O>(...layers: LayerFor<I, O>[]): Layer<I, O>
export function stack<I, O>(...layers: Layer<I, O>[]): Layer<I, O>
export function stack<I, O>(...layers: Layer<I, O>[]): Layer<I, O> {
  return joinLayers('stack', layers)
}

/** `stack`, with wiring mistakes reported under the name of the function the user called. */
export function joinLayers<I, O>(owner: string, layers: readonly Layer<I, O>[]): Layer<I, O> {
  const { fail } = checker(owner)
  layers.forEach((layer, index) => {
    if (typeof layer !== 'function' || isGate(layer)) {
      fail(`layer ${index + 1}`, layer, 'a layer, such as timeout(2000); a gate goes in guard(gate)')
    }
    if (layer.length > 1) fail(`layer ${index + 1}`, layer, 'a layer of a service, not Hono middleware')
  })
  return defineLayer(owner, (service: Service<I, O>) =>
    layers.reduceRight((inner: Service<I, O>, layer, index) => {
      const outer = layer(inner)
      if (typeof outer === 'function') return outer
      return fail(
        `what layer ${index + 1} returned`,
        outer,
        'a service: (inner) => (input, signal) => output',
      )
    }, service),
  )
}

/** A layer that checks what it is given to wrap, which is a Hono context if it was passed to `app.use`. */
export function defineLayer<L extends (inner: never) => unknown>(owner: string, wrap: L): L {
  const expected = 'a function; to mount a layer on a Hono app, use toMiddleware(layer)'
  return ((inner: never) =>
    typeof inner === 'function' ? wrap(inner) : checker(owner).fail('the service', inner, expected)) as L
}
