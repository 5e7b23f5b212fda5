# Ways to list search results. HEADS and CELLS are the columns, each as `head` and `cell` make it.
table: &table {around: <table><tr>HEADS</tr>ROWS</table>, head: <td><b>TEXT</b></td>, row: <tr>CELLS</tr>, cell: <td>TEXT</td>}
bare_headers: {<<: *table, head: <td>TEXT</td>}
decorated_headers: {<<: *table, head: '<th style="text-transform:uppercase">TEXT:&nbsp;</th>'}
sortable_headers: {<<: *table, head: '<th><a href="#sort">TEXT</a> ▲</th>'}
sort_icons: {<<: *table, head: '<th>TEXT <img alt="Sort" width=9 height=9></th>'}
clickable_headers: {<<: *table, head: <th onclick="void 0">TEXT</th>}
thead: {<<: *table, head: <th>TEXT</th>, around: <table><thead><tr>HEADS</tr></thead><tbody>ROWS</tbody></table>}
header_repeated_below: {<<: *table, head: <th>TEXT</th>, around: <table><thead><tr>HEADS</tr></thead><tfoot><tr>HEADS</tr></tfoot>ROWS</table>}
title_and_total: {<<: *table, around: <table><tr><td colspan=3>Results</td></tr><tr>HEADS</tr>ROWS<tr><td colspan=3>20455</td></tr></table>}
spanning_header: {<<: *table, around: <table><tr><th colspan=2>Loan</th><th></th></tr><tr>HEADS</tr>ROWS</table>}
tall_headers: {<<: *table, head: <th rowspan=2>TEXT</th>, around: <table><tr>HEADS<th colspan=2>Due</th></tr><tr><th>Day</th><th>Sum</th></tr>ROWS</table>, row: <tr>CELLS<td>1</td><td>2</td></tr>}
group_column: {<<: *table, around: <table><tr><th>Branch</th>HEADS</tr><tr><td rowspan=9>North</td></tr>ROWS</table>}
tall_rows: {<<: *table, cell: <td rowspan=2>TEXT</td>, row: <tr>CELLS<td>a</td></tr><tr><td>b</td></tr>}
wide_cells: {<<: *table, head: <th colspan=2>TEXT</th>, cell: <td colspan=2>TEXT</td>}
header_over_two_cells: {<<: *table, head: <th colspan=2>TEXT</th>, cell: <td></td><td>TEXT</td>}
spacers: {<<: *table, head: <th>TEXT</th><td></td>, cell: <td>TEXT</td><td>&nbsp;</td>, row: <tr>CELLS</tr><tr><td colspan=6><hr></td></tr>}
filter_row: {<<: *table, around: <table><tr>HEADS</tr><tr><td><input value=20455></td><td><input value=20455></td><td></td></tr>ROWS</table>}
tick_boxes: {<<: *table, around: <table><tr><th><input type=checkbox></th>HEADS</tr>ROWS</table>, row: <tr><td><input type=checkbox></td>CELLS</tr>}
hidden_column: {<<: *table, row: <tr><td hidden>20455</td>CELLS</tr>}
wrapped_cells: {<<: *table, cell: <td><div><font size=2><span>TEXT</span></font></div></td>}
clickable_rows: {<<: *table, row: <tr onclick="void 0">CELLS</tr>}
nested: {<<: *table, around: <table><tr><td>Menu</td><td><table><tr>HEADS</tr>ROWS</table></td></tr></table>}
under_the_search_form: {<<: *table, around: <table><tr><td>Loan Number</td><td><input value=20455></td></tr></table><table><tr>HEADS</tr>ROWS</table>}
header_in_its_own_table: {<<: *table, around: '<table><tr>HEADS</tr></table><div style="height:9em;overflow:auto"><table>ROWS</table></div>'}
spans: {around: <div><div>HEADS</div>ROWS</div>, head: '<span><b>TEXT</b></span> ', row: <div>CELLS</div>, cell: '<span>TEXT</span> '}
flex: {around: '<div style="display:flex">HEADS</div>ROWS', head: '<div style="flex:1"><b>TEXT</b></div>', row: '<div style="display:flex">CELLS</div>', cell: '<div style="flex:1">TEXT</div>'}
floats: {around: <div>HEADS</div>ROWS, head: '<div style="float:left;width:9em">TEXT</div>', row: '<div style="clear:both">CELLS</div>', cell: '<div style="float:left;width:9em">TEXT</div>'}
grid: {around: '<div style="display:grid;grid-template-columns:repeat(3,1fr)">HEADSROWS</div>', head: <b>TEXT</b>, row: CELLS, cell: <div>TEXT</div>}
css_table: {around: '<div style="display:table"><div style="display:table-row">HEADS</div>ROWS</div>', head: '<div style="display:table-cell">TEXT</div>', row: '<div style="display:table-row">CELLS</div>', cell: '<div style="display:table-cell">TEXT</div>'}
aria: {around: <div role=table><div role=row>HEADS</div>ROWS</div>, head: <div role=columnheader>TEXT</div>, row: <div role=row>CELLS</div>, cell: <div role=cell>TEXT</div>}
