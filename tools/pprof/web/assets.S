// The page's files as C strings. Those under one name are joined in this order.
#define BEGIN(name) .globl name; .hidden name; name:

  .section .rodata

BEGIN(tally_page_style)
  .incbin "tools/pprof/web/page/style.css"
  .byte 0

BEGIN(tally_page_body)
  .incbin "tools/pprof/web/page/body.html"
  .byte 0

BEGIN(tally_page_script)
  .incbin "tools/pprof/web/vendor/dagre.min.js.LEGAL.txt"
  .incbin "tools/pprof/web/vendor/dagre.min.js"
  .incbin "tools/pprof/web/page/dom.js"
  .incbin "tools/pprof/web/page/remember.js"
  .incbin "tools/pprof/web/page/format.js"
  .incbin "tools/pprof/web/page/model.js"
  .incbin "tools/pprof/web/page/timeline_model.js"
  .incbin "tools/pprof/web/page/span.js"
  .incbin "tools/pprof/web/page/state.js"
  .incbin "tools/pprof/web/page/names.js"
  .incbin "tools/pprof/web/page/search.js"
  .incbin "tools/pprof/web/page/flame_tree.js"
  .incbin "tools/pprof/web/page/path_calls.js"
  .incbin "tools/pprof/web/page/flame.js"
  .incbin "tools/pprof/web/page/table.js"
  .incbin "tools/pprof/web/page/latency.js"
  .incbin "tools/pprof/web/page/sizes.js"
  .incbin "tools/pprof/web/page/states.js"
  .incbin "tools/pprof/web/page/details.js"
  .incbin "tools/pprof/web/page/graph_choice.js"
  .incbin "tools/pprof/web/page/graph_layout.js"
  .incbin "tools/pprof/web/page/graph.js"
  .incbin "tools/pprof/web/page/source.js"
  .incbin "tools/pprof/web/page/heap_chart.js"
  .incbin "tools/pprof/web/page/timeline_paint.js"
  .incbin "tools/pprof/web/page/timeline.js"
  .incbin "tools/pprof/web/page/main.js"
  .byte 0

  .section .note.GNU-stack, "", %progbits
