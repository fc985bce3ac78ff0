import { describe } from 'vitest'
import { memoryStore } from '../../src/admission/stores/memory/memory-store.js'
import { storeContract } from './contract.js'

describe('the memory store', () => storeContract((clock) => memoryStore({ clock })))
