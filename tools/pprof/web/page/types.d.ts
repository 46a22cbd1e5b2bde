// What page_data.cc writes into the page. Functions, files, stacks, threads and lists are numbered
// by their position.

interface PageData {
  title: string;
  notes: string[];
  durationNanos: number;
  isComparison: boolean;
  hasCalls: boolean;
  hasOwn: boolean;  // There are figures for --own.
  // What the command line chose.
  selectsStacks: boolean;
  movesCalls: boolean;  // A filter may give a function another value `calls` than its count.
  startsOwn: boolean;
  firstValue: number;
  firstSort: string;
  unit: string;
  divisor: number;

  threads: string[];
  functions: FunctionData[];
  // In a fullName, and in a later piece, a number between tabs stands for one of these.
  namePieces: string[];
  files: FileData[];
  values: ValueData[];
  figures: FiguresData[];
  caveats: string[][];
  // Numbers between commas, less any zeros at the end. [n,count] repeats n. See figure_lists.h.
  lists: string[];
  keys: number;  // The list of the tables of keys: for functions, edges, lines and sites.
  // For each: how many functions it shares with the one before, how many follow, and those, root
  // first.
  stacks: number[];
  latencies: LatencyData[];
  binsPerDoubling: number;
  heapCharts: HeapChartData[];  // None, or one and then that for --own.
  timelines: TimelineData[];  // Likewise.
}

// Times are in nanoseconds. Each long table is a text of numbers between commas, row after row.
interface TimelineData {
  duration: number;
  shortestCall: number;  // All that lasted so long are there.
  shortestWait: number;
  summary: string;
  states: string[];
  locks: string[];
  places: string;  // Function, file, line.
  stacks: string;  // For each: how many places it has, and those, root first.
  lanes: LaneData[];
}

// timeline_model.js names the columns. A bar's start is counted from that of the one before.
interface LaneData {
  title: string;
  threads: number[];  // The names that it has had.
  isSampled: boolean;  // It has no calls, so its bars come from its samples.
  rows: number;
  bars: string;
  samples: string;
  waits: string;
}

// The lists go by snapshot. Times are in nanoseconds.
interface HeapChartData {
  times: number[];
  bytes: number[];
  highest: number[];  // Since the snapshot before.
  peak: number;  // One of the snapshots.
  bands: BandData[];  // Largest first.
}

interface BandData {
  functions: number[];  // Leaf first.
  bytes: number[];
}

// Each field is the number of a list.
interface FiguresData {
  slices: number;  // The list of a slice: for all threads, and then for each.
  // A table: how many stacks it is past the row before, the thread, the value, and the base's value.
  // In a comparison the value is the change.
  rows: number;
  threadRows: number;  // For one thread. They differ only with --drop_negative.
  sizeRows?: number;  // As `rows`, with the range of sizes in place of the thread.
}

// Times are in nanoseconds.
interface LatencyData {
  fn: number;
  thread: number;  // Or ALL_THREADS.
  calls: number;
  total: number;
  mean: number;
  median: number;
  p99: number;
  max: number;
  bins: [bin: number, calls: number][];  // In order. Bin b begins at 2^(b / binsPerDoubling).
}

interface FunctionData {
  name: string;  // Unique; empty if the filters left nothing of it.
  fullName: string;
  file: number;
  line: number;
  lastLine: number;
  address: string;  // Hexadecimal.
  isCounted: boolean;
  isOwn: boolean;
}

interface FileData {
  path: string;
  // Runs of lines, each with the number of its first. None if the file was not found.
  excerpts: [line: number, text: string][];
}

interface ValueData {
  // From profile/values.cc.
  name: string;
  meaning: string;
  addsUp: boolean;  // Along a stack.
  isExact: boolean;

  state: string;  // Empty unless it is the part of `wall` that has this state.
  kind: 'time' | 'bytes' | 'count';
  scale: number;  // To nanoseconds or bytes.
  nanosPerUnit: number;  // 0 unless it stands for time.
  nanosPerSample: number;
  figures: number;  // Those for --own are the next.
  factor: number;  // For them: a value that is a multiple of another has no figures of its own.
}

// The part of vendor/dagre.min.js that the page uses.
declare namespace dagre {
  interface Point { x: number; y: number; }
  interface Box extends Point { width: number; height: number; }
  namespace graphlib {
    class Graph {
      constructor(options: object);
      setGraph(options: object): void;
      setNode(name: string, box: Box): void;
      setEdge(from: string, to: string, label: Box & {points: Point[]}, name: string): void;
      graph(): {width: number, height: number};
    }
  }
  function layout(graph: graphlib.Graph): void;
}
