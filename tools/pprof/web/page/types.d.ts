// What page_data.cc writes into the page. Functions, files, sites, stacks and threads are numbered
// by their position. Long lists are flat arrays of numbers, which parse fastest.

interface PageData {
  title: string;
  notes: string[];
  durationNanos: number;
  isComparison: boolean;
  hasCalls: boolean;
  // What the command line chose.
  firstValue: number;
  firstSort: string;
  unit: string;
  divisor: number;

  threads: string[];
  functions: FunctionData[];
  files: FileData[];
  // For each: function, file, line, and 1 if it is inlined.
  sites: number[];
  // For each: how many sites it shares with the one before, how many follow, and those, root first.
  stacks: number[];
  values: ValueData[];
  // For each: caller (or ROOT, or UNKNOWN), callee, thread, count, and the base's count.
  calls: number[];
  latencies: LatencyData[];
  binsPerDoubling: number;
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
  isCounted: boolean;
  isShown: boolean;  // False if --focus or --ignore dropped its row.
}

interface FileData {
  path: string;
  // Runs of lines, each with the number of its first. None if the file was not found.
  excerpts: [line: number, text: string][];
}

interface ValueData {
  name: string;
  kind: 'time' | 'bytes' | 'count';
  scale: number;  // To nanoseconds or bytes.
  isSampled: boolean;  // If not, its frames are whole functions, which do not tell what was inlined.
  nanosPerUnit: number;  // 0 unless it stands for time.
  nanosPerSample: number;
  baseTotal: number;
  // For each: stack, thread, value, and the base's value. In a comparison the value is the change.
  rows: number[];
  // The same for what --focus or --ignore left out, which times per call still include.
  excludedRows: number[];
}

// The part of vendor/dagre.min.js that the page uses.
declare namespace dagre {
  interface Point { x: number; y: number; }
  interface Box extends Point { width: number; height: number; }
  namespace graphlib {
    class Graph {
      setGraph(options: object): void;
      setNode(name: string, box: Box): void;
      setEdge(from: string, to: string, label: Box & {points: Point[]}): void;
      graph(): {width: number, height: number};
    }
  }
  function layout(graph: graphlib.Graph): void;
}
