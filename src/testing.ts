export { type ManualClock, manualClock } from './admission/manual-clock.js'
