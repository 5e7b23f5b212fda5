# Ways to lay out labels and values. Each is tried with text and with fields, as it is and with each fault.
# `across` pairs make a `row`, and the rows go in `around`. `under` makes a second row, below the labels.
table: &table {around: <table>ROWS</table>, row: <tr>CELLS</tr>, pair: <td class=l>LABEL</td><td class=v>VALUE</td>}
bare_table: {<<: *table, pair: <td>LABEL</td><td>VALUE</td>}
padded_table: {<<: *table, pair: "<td class=x-l style='padding:6px'>LABEL</td><td class=x-v style='padding:6px'>VALUE</td>"}
header_cells: {<<: *table, pair: <th>LABEL</th><td>VALUE</td>}
header_cells_for_both: {<<: *table, pair: <th>LABEL</th><th>VALUE</th>}
bold_labels: {<<: *table, pair: <td><b>LABEL</b></td><td>VALUE</td>}
bold_values: {<<: *table, pair: <td>LABEL</td><td><b>VALUE</b></td>}
all_bold: {<<: *table, pair: <td><b>LABEL</b></td><td><b>VALUE</b></td>}
font_tags: {<<: *table, pair: <td align=right><font size=2><b>LABEL</b></font></td><td><font size=2>VALUE</font></td>}
blocks_in_cells: {<<: *table, pair: <td><div>LABEL</div></td><td><p><span>VALUE</span></p></td>}
label_in_cell: {<<: *table, pair: <td><label>LABEL</label></td><td>VALUE</td>}
linked_labels: {<<: *table, pair: '<td><a href="#help">LABEL</a></td><td>VALUE</td>'}
spacer_cell: {<<: *table, pair: <td>LABEL</td><td width=9>&nbsp;</td><td>VALUE</td>}
spacer_images: {<<: *table, pair: <td></td><td>LABEL</td><td><img width=5 height=1></td><td></td><td>VALUE</td><td></td>}
colon_cell: {<<: *table, pair: '<td>LABEL</td><td>:</td><td>VALUE</td>'}
spacer_rows: {<<: *table, row: <tr>CELLS</tr><tr><td colspan=2><hr></td></tr>}
title_row: {<<: *table, around: <table><tr><th colspan=2>Summary</th></tr>ROWS</table>}
header_row: {<<: *table, around: <table><thead><tr><th>Field</th><th>Value</th></tr></thead>ROWS</table>}
caption: {<<: *table, around: <table><caption>Summary</caption>ROWS</table>}
subheading: {<<: *table, around: <h3>Summary</h3><table>ROWS</table>}
fieldset: {<<: *table, around: <fieldset><legend>Summary</legend><table>ROWS</table></fieldset>}
side_title: {<<: *table, around: <table><tr><td rowspan=20>Summary</td></tr>ROWS</table>}
wide_values: {<<: *table, pair: <td>LABEL</td><td colspan=3>VALUE</td>}
two_pairs_to_a_row: {<<: *table, across: 2}
two_bare_pairs_to_a_row: {<<: *table, across: 2, pair: <td>LABEL</td><td>VALUE</td>}
three_pairs_to_a_row: {<<: *table, across: 3, pair: <th>LABEL</th><td>VALUE</td><td></td>}
all_in_one_row: {<<: *table, across: 9}
nested_tables: {<<: *table, around: <table><tr><td>Menu</td><td><table><tr><td><table>ROWS</table></td></tr></table></td></tr></table>}
table_for_each_pair: {pair: <table><tr><td>LABEL</td><td>VALUE</td></tr></table>}
table_for_each_cell: {<<: *table, pair: <td><table><tr><td>LABEL</td></tr></table></td><td><table><tr><td>VALUE</td></tr></table></td>}
pair_in_one_cell: {<<: *table, across: 2, pair: <td><b>LABEL</b> <span>VALUE</span></td>}
stacked_in_one_cell: {<<: *table, across: 3, pair: <td><b>LABEL</b><br>VALUE</td>}
header_row_above: {<<: *table, across: 9, pair: <th>LABEL</th>, under: <td>VALUE</td>}
bare_row_above: {<<: *table, across: 9, pair: <td>LABEL</td>, under: <td>VALUE</td>}
rows_above: {<<: *table, across: 3, pair: <td class=l>LABEL</td>, under: <td class=v>VALUE</td>}
one_column: {<<: *table, pair: <td class=l>LABEL</td>, under: <td class=v>VALUE</td>}
spans: {pair: <div><span>LABEL</span> <span>VALUE</span></div>}
tight_spans: {pair: <div class=r><span class=l>LABEL</span><span class=v>VALUE</span></div>}
two_spans_to_a_line: {across: 2, row: <div>CELLS</div>, pair: '<span class=l>LABEL</span> <span class=v>VALUE</span> '}
spans_in_spans: {across: 2, row: <div>CELLS</div>, pair: '<span><span>LABEL</span> <span>VALUE</span></span> '}
bold_then_text: {pair: <p><b>LABEL</b> VALUE</p>}
span_then_text: {pair: <div><span class=l>LABEL</span> VALUE</div>}
text_then_bold: {pair: <p>LABEL <b>VALUE</b></p>}
line_breaks: {pair: '<b>LABEL:</b> VALUE<br>'}
plain_lines: {pair: 'LABEL: VALUE<br>'}
colon_between: {pair: '<div><b>LABEL</b>: VALUE</div>'}
colon_span: {pair: '<div><span>LABEL</span><span>:</span> <span>VALUE</span></div>'}
list_items: {around: <ul>ROWS</ul>, pair: <li><strong>LABEL</strong> <span>VALUE</span></li>}
label_for: {pair: <div><label for=ID>LABEL</label> <span id=ID>VALUE</span></div>}
label_around: {pair: <div><label>LABEL <span>VALUE</span></label></div>}
label_above: {pair: "<div><label style='display:block'>LABEL</label>VALUE</div>"}
label_and_break: {pair: <p><label>LABEL</label><br>VALUE</p>}
definition_list: {around: <dl>ROWS</dl>, pair: <dt>LABEL</dt><dd>VALUE</dd>}
definition_groups: {around: <dl>ROWS</dl>, pair: <div><dt><b>LABEL</b></dt><dd><p>VALUE</p></dd></div>}
definition_grid: {around: "<dl style='display:grid;grid-template-columns:12em auto'>ROWS</dl>", pair: <dt>LABEL</dt><dd>VALUE</dd>}
definition_cards: {around: "<dl style='display:flex;gap:1em'>ROWS</dl>", pair: <div><dt>LABEL</dt><dd>VALUE</dd></div>}
flex_rows: {pair: "<div style='display:flex;gap:1em'><div>LABEL</div><div>VALUE</div></div>"}
flex_apart: {pair: "<div style='display:flex;justify-content:space-between;align-items:center'><span>LABEL</span><span>VALUE</span></div>"}
flex_cards: {around: "<div style='display:flex;gap:1em'>ROWS</div>", pair: <div><div class=l>LABEL</div><div class=v>VALUE</div></div>}
flex_columns: {pair: "<div style='display:flex;flex-direction:column'><span class=l>LABEL</span><span class=v>VALUE</span></div>"}
flex_reversed: {pair: "<div style='display:flex;flex-direction:row-reverse;justify-content:start;gap:1em'><div>VALUE</div><div>LABEL</div></div>"}
floats: {pair: "<div style='clear:both'><div style='float:left;width:14em'>LABEL</div><div style='float:left'>VALUE</div></div>"}
floated_label: {pair: "<div style='float:left;clear:left;width:14em'>LABEL</div><div>VALUE</div>"}
floated_value: {pair: "<div style='clear:both'><span style='float:right'>VALUE</span><span>LABEL</span></div>"}
inline_blocks: {pair: "<div><div style='display:inline-block;width:14em'>LABEL</div><div style='display:inline-block'>VALUE</div></div>"}
grid: {around: "<div style='display:grid;grid-template-columns:14em auto'>ROWS</div>", pair: <div>LABEL</div><div>VALUE</div>}
grid_of_four: {around: "<div style='display:grid;grid-template-columns:repeat(4,1fr)'>ROWS</div>", pair: <span>LABEL</span><span>VALUE</span>}
grid_cards: {around: "<div style='display:grid;grid-template-columns:repeat(3,1fr)'>ROWS</div>", pair: <div><small>LABEL</small><div>VALUE</div></div>}
css_table: {around: "<div style='display:table'>ROWS</div>", pair: "<div style='display:table-row'><div style='display:table-cell'>LABEL</div><div style='display:table-cell'>VALUE</div></div>"}
aria_table: {around: <div role=table>ROWS</div>, pair: <div role=row><div role=rowheader>LABEL</div><div role=cell>VALUE</div></div>}
positioned: {pair: "<div style='position:relative;height:2em'><div style='position:absolute;left:0'>LABEL</div><div style='position:absolute;left:15em'>VALUE</div></div>"}
stacked_divs: {pair: <div class=r><div class=l>LABEL</div><div class=v>VALUE</div></div>}
bare_stacked_divs: {pair: <div><div>LABEL</div><div>VALUE</div></div>}
flat_stacked_divs: {pair: <div class=l>LABEL</div><div class=v>VALUE</div>}
small_headings: {pair: <h4>LABEL</h4><p>VALUE</p>}
beside_a_menu: {around: "<div style='display:flex;gap:2em'><div><div>Reports</div><div>Help</div></div><div>ROWS</div></div>", pair: <div><span>LABEL</span> <span>VALUE</span></div>}
shadow_roots: {pair: <div><template shadowrootmode=open><span>LABEL</span> <span><slot></slot></span></template>VALUE</div>}
floated_pictures: {pair: "<div><img style='float:left' width=9 height=9><span>LABEL</span> <span>VALUE</span></div>"}
floats_in_a_moved_box: {around: "<div style='transform:translateX(1px)'>ROWS</div>", pair: "<div style='float:left;clear:left;width:14em'>LABEL</div><div style='float:left'>VALUE</div>"}
