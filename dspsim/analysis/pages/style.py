"""The page's style sheet."""

MAP_COLOURS = ("e0532f", "2f7fe0", "9b4fd1")  # of cells that are higher, lower and both

STYLE = """
:root { color-scheme: light dark; --text: #1d2330; --faint: #626b7c; --page: #fff; --panel: #f3f5f8; --line: #dce1e8;
  --match: #1c7f47; --mismatch: #c9371d; --tolerated: #a66a00; --unchecked: #8a92a1; --drift: #5577aa }
@media (prefers-color-scheme: dark) { :root { --text: #e2e6ee; --faint: #9aa3b4; --page: #14171d; --panel: #1e232c;
  --line: #313846; --match: #4cc17f; --mismatch: #ff7a5e; --tolerated: #e6b04a; --drift: #86a9e0 } }
.match { --status: var(--match) } .mismatch { --status: var(--mismatch) }
.tolerated { --status: var(--tolerated) } .unchecked { --status: var(--unchecked) }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--text); background: var(--page); max-width: 1280px;
  margin: 0 auto; padding: 24px; overflow-wrap: anywhere }
header { border-left: 6px solid var(--status); background: var(--panel); padding: 14px 20px }
h1 { font-size: 20px; font-weight: 500; margin: 0 } h1 b { color: var(--status) }
nav { position: sticky; top: 0; z-index: 1; background: var(--page); padding: 8px 0; font-size: 13px }
nav a { margin-right: 20px; color: var(--faint); white-space: nowrap; display: inline-block }
section { scroll-margin-top: 40px }
h2 { font-size: 17px; margin: 20px 0 8px } p, ul { margin: 4px 0 } ul { padding-left: 20px }
header p, figcaption, th, .legend, label { color: var(--faint) } a { color: inherit }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { text-align: left; padding: 2px 8px; border-bottom: 1px solid var(--line) } th { font-weight: 500 }
.values :is(th, td):not(:first-child), .steps :is(th, td):is(:first-child, :nth-child(n+6):nth-child(-n+9)) {
  text-align: right }
.scroll { overflow-x: auto } .steps { width: 100% } .steps td:nth-child(5) { color: var(--status); font-weight: 600 }
.steps .mismatch { background: color-mix(in srgb, var(--mismatch) 9%, transparent) }
#hide:checked ~ .scroll .match { display: none } label { margin-left: 4px }
details { border: 1px solid var(--line); border-left: 4px solid var(--status); margin: 6px 0; padding: 6px 12px }
summary { cursor: pointer } details[open] summary { font-weight: 600 } details > div { scroll-margin-top: 80px }
summary em { font-style: normal; font-weight: 600; color: var(--status); margin-left: 12px }
.figures { display: flex; flex-wrap: wrap; gap: 12px 28px; align-items: start; margin-top: 10px }
figure { margin: 0 } figcaption, .legend { font-size: 13px }
img { image-rendering: pixelated; background: var(--panel); outline: 1px solid var(--line); display: block;
  max-width: 100% }
.legend span { margin-right: 18px; display: inline-block }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 6px }
.legend .own { background: var(--mismatch) } .legend .drift { background: var(--drift); opacity: .35 }
.legend .match, .legend .tolerated, .legend .unchecked { background: var(--status) }
svg { width: 100%; height: auto; display: block } svg text { fill: var(--faint); font-size: 12px }
svg .grid { stroke: var(--line) } svg rect { fill: var(--status) } svg .hit { fill: transparent }
svg .hit:hover { fill: var(--text); opacity: .1 } svg rect.drift { fill: var(--drift); opacity: .35 }
.plain { --status: var(--drift) } .legend .plain { background: var(--drift) } code { font-size: 13px }
.listing .part :first-child { padding-left: 28px }
.listing { width: 100% } .listing .number { text-align: right }
.listing .mismatch { background: color-mix(in srgb, var(--mismatch) 9%, transparent) }
""" + "".join(
    f".{kind} {{ background: #{rgb} }}" for kind, rgb in zip(("higher", "lower", "both"), MAP_COLOURS, strict=True)
)
