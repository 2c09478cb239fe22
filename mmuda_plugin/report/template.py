"""The page, for Jinja2. It escapes every value, and its policy forbids scripts and requests."""

MARK = '<meta name="generator" content="mmuda report'

_STYLE = """
* { box-sizing: border-box }
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 1320px; margin: 0 auto; padding: 1rem clamp(.75rem, 3vw, 2.5rem) 3rem }
h1 { margin-bottom: .2rem }
h2 { margin: 2.8rem 0 .2rem; padding-top: 1rem; border-top: 3px solid #1c2430 }
h3 { margin: 2.2rem 0 .2rem }
h4 { margin: 1.2rem 0 .4rem }
h2, h4, p, li, figcaption, caption { overflow-wrap: anywhere }
p { margin: .2rem 0 .7rem; max-width: 62rem }
p, small, .origin { color: #505a68 }
small { font-size: .82rem; font-weight: 400 }
a { color: #005a8e }
summary { cursor: pointer; margin: .6rem 0; color: #005a8e }
.scroll { overflow-x: auto; max-width: 100%; margin-bottom: .7rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; padding-bottom: .3rem }
figcaption small { margin-left: .3em }
th, td { padding: .3rem .6rem; text-align: right; white-space: nowrap }
th { font-weight: 600 }
tr > :first-child, .origin { text-align: left }
thead th { vertical-align: bottom; font-size: .88rem; color: inherit }
.runs thead th, .origin { white-space: normal }
.origin:last-child { min-width: 14rem }
.runs thead th:nth-child(4) { min-width: 7.5rem }
.ruled tr { border-bottom: 1px solid #dde2e8 }
.ruled thead tr { border-bottom-color: #1c2430 }
.matrix { font-size: .8rem }
.matrix td { min-width: 2.2rem; padding: .3rem .2rem; text-align: center; border: 1px solid #fff }
.matrix th { font-weight: 400; font-size: inherit; padding: .2rem .4rem; text-align: right }
.matrix thead th, th.class { text-align: center }
.upright { writing-mode: vertical-rl; transform: rotate(180deg) }
.upright .swatch { margin: 0 0 .35em }
.matrix .hit { outline: 1px solid #1c2430; outline-offset: -1px }
.flow { display: flex; flex-wrap: wrap; align-items: end; gap: 1rem 2.5rem }
.grid { display: grid; gap: 1rem;
  grid-template-columns: repeat(auto-fill, minmax(min(var(--least), 100%), 1fr)) }
.curves { --least: 320px }
.maps { grid-template-columns: repeat(auto-fit, minmax(min(230px, 45%), 1fr)) }
.tsne { --least: 460px }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: .5rem }
figure { margin: 0 0 .4rem; min-width: 0 }
figcaption { font-weight: 600; font-size: .9rem; margin-bottom: .15rem }
.maps > div { display: grid; grid-row: span 2; grid-template-rows: subgrid; gap: 0 }
.maps figure { align-self: end }
img { display: block; width: 100% }
.maps img, .tsne img { border: 1px solid #dde2e8; border-radius: 4px }
.keys { display: flex; flex-wrap: wrap; gap: .1rem 1rem; list-style: none; margin: .4rem 0;
  padding: 0; font-size: .9rem }
.swatch { display: inline-block; width: .8em; height: .8em; margin-right: .35em;
  border-radius: 2px; box-shadow: 0 0 0 1px #0003 }
.notes { background: #fff7e3; border-left: 4px solid #e69f00; padding: .6rem 1rem .6rem 1.8rem }
@media print { * { print-color-adjust: exact } figure, table { break-inside: avoid } }
"""

_PARTS = """
{% macro swatch(colour) %}
<span class="swatch" style="background: rgb({{ colour|map('int')|join(',') }})"></span>
{%- endmacro %}
{% macro legend(keys) %}
<ul class="keys">{% for name, colour in keys.items() %}
<li>{{ swatch(colour) }}{{ name }}</li>{% endfor %}</ul>
{% endmacro %}
{% macro figure(panel) %}
<figure><figcaption>{{ panel.title }} <small>{{ panel.detail }}</small></figcaption>
<img src="{{ panel.address }}" alt="{{ panel.alt }}"></figure>
{% endmacro %}
{% macro number(value, digits=1) %}
{{ '&ndash;'|safe if value is none else '%.*f'|format(digits, value) }}
{%- endmacro %}
{% macro shade(percent, most) %}
background: rgba(0,114,178,{{ '%.2f'|format(most * percent / 100) }})
{%- endmacro %}
{% macro scrolling(label) %}
<div class="scroll" role="region" tabindex="0" aria-label="{{ label }}">{{ caller() }}</div>
{% endmacro %}
"""

_TABLES = """
{% call scrolling('Runs') %}
<table class="ruled runs"><thead><tr><th scope="col">Run</th><th scope="col">Iterations</th>
<th scope="col" class="origin">Chosen checkpoint</th><th scope="col">Its label-free score</th>
<th scope="col">mIoU</th><th scope="col">Accuracy</th>
<th scope="col" class="origin">mIoU, accuracy and IoU are from</th></tr></thead><tbody>
{% for run, scores in section.scores.items() %}{% set done, planned = run.iterations %}
<tr><th scope="row" title="{{ run.folder|private }}">{{ run.name }}</th>
<td>{{ done }}{% if planned and done < planned %} of {{ planned }}, unfinished{% endif %}</td>
<td class="origin">{{ run.checkpoint.name if run.checkpoint else 'none' }}</td>
<td>{{ number(run.logged(run.checkpoint_iteration).get('label_free'), 3) }}</td>
<td><b>{{ number(scores.values.get('mIoU')) }}</b></td>
<td>{{ number(scores.values.get('accuracy')) }}</td>
<td class="origin">{{ scores.origin }}</td></tr>
{% endfor %}</tbody></table>{% endcall %}
{% if section.runs|selectattr('notes')|list %}
<ul class="notes">{% for run in section.runs %}{% for note in run.notes %}
<li><b>{{ run.name }}</b>: {{ note|private }}</li>{% endfor %}{% endfor %}</ul>
{% endif %}

{% set iou = section.iou() %}{% if iou %}
<h3>IoU by class</h3>
<p>In percent. The best of each column is bold. A dash means that there are no such labels.</p>
{% call scrolling('IoU by class') %}
<table class="ruled"><thead><tr><th scope="col">Run</th>
{% for key in iou %}{% set name = key.removeprefix('IoU.') %}
<th scope="col" class="class"><span{% if iou|length > 9 %} class="upright"{% endif %}>
{%- if name in section.keys %}{{ swatch(section.keys[name]) }}{% endif %}{{ name }}</span>
</th>{% endfor %}</tr></thead><tbody>
{% for run, scores in section.scores.items() if scores.values %}
<tr><th scope="row" title="{{ scores.origin }}">{{ run.name }}</th>
{% for column in iou.values() %}{% set value = column.get(run) %}
<td style="{{ shade(value or 0, 0.45) }}">
{%- if column|length > 1 and value and value == column.values()|max %}<b>{{ number(value) }}</b>
{%- else %}{{ number(value) }}{% endif %}</td>
{% endfor %}</tr>{% endfor %}</tbody></table>{% endcall %}
{% else %}
<p>No run here was scored against labels, so there is no IoU, confusion or error map.</p>
{% endif %}
{% if section.found|length < section.runs|length %}
<p>What follows covers {{ section.found|length }} of these {{ section.runs|length }} runs. For
others, name their folders or raise --detailed.</p>
{% endif %}

{% set confusions = section.confusions() %}{% if confusions %}
<h3>Confusion</h3>
<p>Each row is a true class, and gives the percentage of it that was predicted as each column's
class. Cells under 0.5 are blank.</p>
<div class="flow">{% for run, rows in confusions.items() %}
{% call scrolling('Confusion of ' ~ run.name) %}
<table class="matrix">
<caption>{{ run.name }}<br><small>{{ section.found[run].sample }}</small></caption>
<thead><tr><td></td>{% for name in rows %}
<th scope="col"><span class="upright">{{ name }}</span></th>{% endfor %}</tr>
</thead><tbody>
{% for name, row in rows.items() %}{% set own = loop.index %}<tr><th scope="row">{{ name }}</th>
{% if row is none %}<td colspan="{{ rows|length }}">not in the sample</td>{% else %}
{% for share in row %}<td{% if loop.index == own %} class="hit"{% endif %}
{%- if share >= 0.5 %} style="{{ shade(share, 0.7) }}">{{ number(share, 0) }}
{%- else %}>{% endif %}</td>{% endfor %}{% endif %}</tr>
{% endfor %}</tbody></table>{% endcall %}{% endfor %}</div>
{% endif %}
"""

_FIGURES = """
{% if section.curves %}
<h3>Curves</h3>
<p>A ring marks the chosen checkpoint. For the label-free score, higher is better.</p>
<ul class="keys">{% for run, pen in section.pens.items() %}
<li><svg width="34" height="10" aria-hidden="true"><path d="M0 2.5h15" transform="scale(2)"
stroke="{{ pen.colour }}" stroke-dasharray="{{ pen.dashes|join(' ') or 'none' }}"/></svg>
{{ run.name }}{% if not run.curves %} (nothing logged){% endif %}</li>{% endfor %}</ul>
<div class="grid curves">{% for panel in section.curves %}{{ figure(panel) }}{% endfor %}</div>
{% if section.terms %}<details><summary>Each objective's terms</summary>
<div class="grid curves">{% for panel in section.terms %}{{ figure(panel) }}{% endfor %}</div>
</details>{% endif %}
{% elif section.found %}<p>There are no curves, as no run here has logged any scalars.</p>
{% endif %}

{% if section.maps %}
<h3>Predictions{% if confusions %} and errors{% endif %}</h3>
{{ legend(section.keys) }}
{% if confusions %}{{ legend(error_keys) }}
<p>What has no label is black in the ground truth, and white among the errors.</p>{% endif %}
{% for name, pairs in section.maps.items() %}<h4>{{ name }}</h4>
<div class="grid maps" style="max-width: {{ 496 * pairs|length }}px">
{% for pair in pairs %}<div>
{% for panel in pair %}{{ figure(panel) }}{% endfor %}</div>{% endfor %}</div>
{% endfor %}{% endif %}

{% set embedded = section.runs|select('in', embeddings)|list %}{% if embedded %}
<h3>Features</h3>
<p>t-SNE of the classifier's input: dots are the source, and crosses the target. Adapted features
cluster by class, and mix the domains in each cluster. Each domain gives up to
{{ feature_limits[0] }} features from {{ feature_limits[1] }} files, shared evenly between the
classes. Places and distances do not compare between runs.</p>
{{ legend(section.keys) }}{{ legend(domain_keys) }}
<div class="grid tsne">{% for run in embedded %}
<figure><figcaption>{{ run.name }} <small>{{ run.checkpoint.name }}
{%- for domain, part in section.found[run].features.items() if not part.are_true -%}
; the {{ domain }} has its predicted classes{% endfor %}</small></figcaption>
<div class="pair">{% for by, address in embeddings[run].items() %}
<img src="{{ address }}" alt="t-SNE of the features of {{ run.name }}, coloured by {{ by }}">
{% endfor %}</div></figure>{% endfor %}</div>
{% endif %}
"""

PAGE = (
    _PARTS.strip()
    + f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
{MARK}, format 1">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>mmuda report</title><style>{_STYLE}</style></head>"""
    + """<body><header><h1>mmuda report</h1>
<p>Runs are compared where they are scored on the same data.
{% if samples %}Each model predicted the same sample of up to {{ samples }} files (seed {{ seed }}).
{% else %}No model was run, as --samples was 0.{% endif %} Made by mmuda_plugin {{ version }}.</p>
{% if sections|length > 1 %}<nav aria-label="Data sets"><ol>{% for section in sections %}
<li><a href="#data-{{ loop.index }}">{{ section.title }}</a>: {{ section.runs|length }} run
{{- 's' if section.runs|length > 1 else '' }}</li>{% endfor %}</ol></nav>{% endif %}
</header><main>{% for section in sections %}
<section><h2 id="data-{{ loop.index }}">
{%- if loop.length > 1 %}{{ loop.index }}. {% endif %}{{ section.title }}</h2>
<p>{{ section.root|private }}{% for key, value in section.settings.items() %}
 &middot; {{ key }}={{ value|private|truncate(100) }}{% endfor %}</p>"""
    + _TABLES
    + _FIGURES
    + '</section>{% endfor %}</main></body></html>\n'
)
