// The shapes that the server sends. Times are seconds from the start of the trace unless named `_ns`.

/** @typedef {"count" | "nanoseconds" | "bytes" | "ratio" | "change" | "text"} Unit */
/** @typedef {{id: string, label: string, unit: Unit}} Weight */
/** @typedef {{id: number, tid: number, name: string, samples: number, life_s: [number, number]}} Thread */
/** @typedef {{id: number, pid: number, name: string, command: string, samples: number, threads: Thread[]}} Process */
/** @typedef {{problem: string, remedy: string, is_serious: boolean}} Gap */
/** @typedef {{id: number, name: string, short: string, count: number}} EventKind */

/**
 * @typedef {object} Overview
 * @property {string} title
 * @property {number} start_s
 * @property {number} end_s
 * @property {[string, string][]} facts
 * @property {Gap[]} gaps
 * @property {{from_s: number, to_s: number, count: number}[]} losses
 * @property {Weight[]} weights The first is the default.
 * @property {Process[]} processes Busiest first.
 * @property {EventKind[]} event_kinds
 * @property {{id: string, label: string, unit: Unit}[]} counter_tracks
 * @property {boolean} has_files
 * @property {{id: number, name: string, calls: number}[]} call_threads
 * @property {boolean} has_baseline
 * @property {boolean} is_fixed Whether the page holds one query's answers, and cannot select or reshape.
 * @property {boolean} has_lines
 * @property {boolean} has_order
 * @property {boolean} has_waits
 */

/**
 * @typedef {object} Series
 * @property {number[]} values One for each bin.
 * @property {number} full The value that fills the track.
 * @property {string} [states] One letter a pixel: `r` running, `q` runnable, `b` blocked, else a space.
 */

/**
 * @typedef {object} Timeline
 * @property {number} from_s
 * @property {number} to_s
 * @property {number} start_s Where the first bin starts.
 * @property {number} bin_s
 * @property {number | null} one_cpu What one busy CPU puts in a bin.
 * @property {Record<string, Series>} tracks
 */

/** @typedef {{name: string, brief?: string, module: string, module_id: number, kernel: boolean, matched: boolean}} FunctionInfo */
/** @typedef {Record<number, FunctionInfo>} Functions */

/**
 * @typedef {object} Row
 * @property {number} depth
 * @property {number} function
 * @property {number} total
 * @property {number} self
 * @property {boolean} inlined
 * @property {boolean} branches Whether it has children.
 * @property {number} [more] How many lighter siblings after this one were left out.
 */

/**
 * @typedef {object} Tree
 * @property {number} total
 * @property {number} whole What percentages are of: the total before the search.
 * @property {Row[]} rows Parents before their children.
 * @property {Functions} functions
 * @property {number[]} path The selected row.
 * @property {number[] | null} [baseline] Each row's total in the earlier trace.
 */

/** @typedef {{line: number, total: number, self: number}} LineHits */
/** @typedef {{id: number, path: string, lines: LineHits[]}} FileHits */
/** @typedef {{function: FunctionInfo, total: number, self: number, whole: number, files: FileHits[], hint: string}} Lines */
/** @typedef {{callers: [number, number][], callees: [number, number][], functions: Functions}} Neighbours */
/** @typedef {[depth: number, id: number, start_ns: number, end_ns: number, isWait: boolean]} Slice */
/** @typedef {{slices: Slice[], functions: Functions}} Order */
/** @typedef {{lines: string[], problem: string}} SourceText */
/** @typedef {{functions: Functions, modules: Record<number, string>}} Names */
/** @typedef {{name: string, brief: string, module: string, place: string, inlined: boolean, kernel: boolean}} Frame */

/**
 * @typedef {object} Wait
 * @property {number} id
 * @property {number} thread
 * @property {string} thread_name
 * @property {number} from_s
 * @property {number} to_s
 * @property {number} blocked_ns
 * @property {number} runnable_ns
 * @property {Frame[]} stack
 * @property {{thread: number | null, name: string, at_s: number} | null} waker
 */

/** @typedef {{id: number, time_s: number, thread: string, provider: string, name: string, fields: string}} EventRow */
/** @typedef {{count: number, offset: number, rows: EventRow[]}} EventPage */
/** @typedef {{name: string, facts: [string, string][], stack: Frame[]}} EventDetail */
/** @typedef {{key: string, title: string, unit: Unit, is_share: boolean}} Column */
/** @typedef {{title: string, whole: number, columns: Column[], rows: (string | number | null)[][]}} Sheet */

/** @typedef {{depth: number, start_ns: number, end_ns: number, sequence: number, method: number | null, calls: number}} CallSpan */
/** @typedef {{spans: CallSpan[], methods: Record<number, {name: string, module: string}>}} CallChart */
/** @typedef {{name: string, facts: [string, string][], values: [string, string][]}} CallDetail */

/**
 * @typedef {object} CallRow
 * @property {number} id
 * @property {number} depth
 * @property {string} before What it returned.
 * @property {string} name
 * @property {string} after Its arguments.
 * @property {number} start_s
 * @property {number} duration_ns
 * @property {boolean} threw
 * @property {boolean} branches
 * @property {boolean} is_rest The row stands for calls that are not listed, and `id` is the first of them.
 */

/**
 * @typedef {object} Exception
 * @property {number} thread
 * @property {number | null} call
 * @property {number} time_s
 * @property {string} type
 * @property {string | null} message
 * @property {string} status
 * @property {string | null} thrown_in
 * @property {string | null} caught_in
 */

/**
 * Every question that the page asks, with its answer.
 * @typedef {object} Answers
 * @property {Overview} overview
 * @property {Timeline} timeline
 * @property {Timeline | null} highlight
 * @property {Tree} tree
 * @property {Tree} flame
 * @property {Order} order
 * @property {Neighbours} neighbours
 * @property {Lines} lines
 * @property {SourceText} source
 * @property {Names} names
 * @property {Wait | null} wait
 * @property {EventPage} events
 * @property {EventDetail} event
 * @property {Sheet} sheet
 * @property {CallChart} call-chart
 * @property {CallRow[]} call-tree
 * @property {CallDetail | null} call
 * @property {{count: number, rows: Exception[]}} exceptions
 */

/** @typedef {Record<string, string | number | boolean | null | (string | number)[]>} Parameters */

/**
 * The one way that data reaches the page.
 * @typedef {<K extends keyof Answers>(question: K, parameters: Parameters) => Promise<Answers[K]>} Source
 */

/** @typedef {{store: import("./store.js").Store, source: Source, overview: Overview}} App */

export {};
