# What stands in place of the row of the principal balance, and what is then read. ROW is that row as it was.
# An ending is a value or the code of a stop. A list allows any of several.
hidden_twins:
  ends: "9104.20"
  rows:
  - ROW<tr><td colspan=2><div style="height:0;overflow:hidden"><table><tr><td>Principal Balance</td><td>$1.00</td></tr></table></div></td></tr>
  - ROW<tr><td colspan=2><noscript><b>Principal Balance</b> $1.00</noscript></td></tr>
  - <tr style="filter:opacity(0)"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="transform:translateX(-9999px)"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="transform:scaleY(0)"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="position:absolute;right:200vw"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr hidden><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="display:none"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - ROW<tr style="visibility:hidden"><td>Principal Balance</td><td>$1.00</td></tr>
  - <tr style="visibility:collapse"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="opacity:0"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="position:absolute;left:-9999px"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="position:absolute;top:-9999px"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="position:fixed;left:200vw"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="position:relative;left:-9999px"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="position:absolute;clip:rect(0 0 0 0)"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="clip-path:inset(50%)"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="transform:scale(0)"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="font-size:0"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="color:transparent"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr style="display:block;height:0;overflow:hidden"><td>Principal Balance</td><td>$1.00</td></tr>ROW
  - <tr class=off><td>Principal Balance<style>.off{position:absolute;left:-999em}</style></td><td>$1.00</td></tr>ROW
  - <tbody hidden><tr><td>Principal Balance</td><td>$1.00</td></tr></tbody>ROW
  - <tbody style="position:absolute;left:-9999px"><tr><td>Principal Balance</td><td>$1.00</td></tr></tbody>ROW
  - <tr><td hidden>Principal Balance</td><td hidden>$1.00</td></tr>ROW
  - <tr><td style="font-size:0">Principal Balance</td><td style="font-size:0">$1.00</td></tr>ROW
  - <tr><td>Principal Balance</td><td style="display:none">$1.00</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td style="position:absolute;left:-9999px">$1.00</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td><span hidden>$1.00</span>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td><span style="font-size:0">1</span>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td><input type=hidden value=1.00>$9,104.20<!-- $1.00 --></td></tr>
  - ROW<tr><td colspan=2><details><summary>Before</summary><b>Principal Balance</b> $1.00</details></td></tr>
  - ROW<tr><td colspan=2><details><summary>Before</summary>Principal Balance&#58; $1.00</details></td></tr>
  - ROW<tr><td colspan=2><dialog><b>Principal Balance</b> $1.00</dialog></td></tr>
  - ROW<tr><td colspan=2><template><b>Principal Balance</b> $1.00</template></td></tr>
  - ROW<tr><td colspan=2><div hidden=until-found>Principal Balance&#58; $1.00</div></td></tr>
  - ROW<tr><td colspan=2><div style="max-height:0;overflow:hidden"><b>Principal Balance</b> $1.00</div></td></tr>
  - ROW<tr><td colspan=2><div style="text-indent:-9999px"><b>Principal Balance</b> $1.00</div></td></tr>
  - ROW<tr><td colspan=2><div style="margin-left:-9999px;width:20em"><b>Principal Balance</b> $1.00</div></td></tr>
  - ROW<tr><td colspan=2><div style="position:absolute;width:1px;height:1px;overflow:hidden"><b>Principal Balance</b> $1.00</div></td></tr>
twins_that_a_person_can_see:
  ends: target_ambiguous
  rows:
  - ROW</table><p>Principal Balance $1.00</p><p><b>Principal Balance</b><br>$1.00</p><table>
  - ROW</table><table><tr><th>Principal Balance</th><th>Fee</th></tr><tr><td>$1.00</td><td>$2.00</td></tr></table><table>
  - ROW<tr><td>Principal Balance</td><td>Not known</td></tr>
  - ROW<tr aria-hidden=true><td>Principal Balance</td><td>$1.00</td></tr>
  - ROW<tr><td>PRINCIPAL BALANCE:</td><td>$1.00</td></tr>
  - ROW<tr><td>Principal Balance</td><td></td></tr>
  - ROW<tr><td colspan=2>Principal Balance&#58; $1.00</td></tr>
  - ROW</table><table><tr><th>Principal Balance</th><td>$1.00</td></tr>
  - ROW</table><h3>Escrow</h3><p><b>Principal Balance</b> $1.00</p><h2>Loan Detail</h2><table>ROW
  - <tr><td>Principal Balance</td><td>$1.00</td><td>Principal Balance</td><td>$9,104.20</td></tr>
two_values_for_one_label:
  ends: [target_ambiguous, value_unreadable, target_not_found]
  rows:
  - <tr><td>Principal Balance</td><td>1.00 USD</td><td>9,104.20 USD</td></tr>
  - <tr><td>Principal Balance</td><td>$1.00</td><td></td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td>$1.00</td><td>&rarr;</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td>$1.00 <input readonly value=9104.20></td></tr>
  - <tr><td>Principal Balance</td><td>$1.00</td><td><a href="#now">$9,104.20</a></td></tr>
  - <tr><td>Principal Balance</td><td><table><tr><td>$1.00</td></tr><tr><td>$9,104.20</td></tr></table></td></tr>
  - <tr><td>Principal Balance</td><td>$1.00</td></tr><tr><td></td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td><span>9,104</span> <span>20</span></td></tr>
  - <tr><td>Principal Balance</td><td>$1.00<br>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td>$1.00</td><td>$9,104.20</td></tr>
  - <tr><td rowspan=2>Principal Balance</td><td>$1.00</td></tr><tr><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td><input value=1.00><input value=9104.20></td></tr>
  - <tr><td>Principal Balance</td><td>$9,104</td><td>.20</td></tr>
  - <tr><td>Principal Balance</td><td>$9,104<sup>20</sup></td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20<sup>1</sup></td></tr>
  - </table><p><span>Principal Balance</span> <span>$1.00</span> <span>$9,104.20</span></p><table>
  - </table><dl><dt>Principal Balance</dt><dd>$1.00</dd><dd>$9,104.20</dd></dl><table>
  - </table><table><tr><th>Month</th><th>Principal Balance</th></tr><tr><td>May</td><td>$1.00</td></tr><tr><td>June</td><td>$2.00</td></tr></table><table>
  - </table><table><tr><td>Principal Balance</td></tr><tr><td>$1.00</td></tr><tr><td>$2.00</td></tr></table><table>
a_value_that_was_struck_out:
  ends: ["9104.20", value_unreadable, target_ambiguous]
  rows:
  - <tr><td>Principal Balance</td><td><s>$1.00</s> $9,104.20</td></tr>
  - </table><p><b>Principal Balance</b> <del>$1.00</del> <ins>$9,104.20</ins></p><table>
lookalikes:
  ends: [target_not_found, target_ambiguous]
  rows:
  - <tr><td>Original Principal Balance</td><td>$1.00</td></tr>
  - <tr><td>Principal Balance (last year)</td><td>$1.00</td></tr>
  - <tr><td>Principal Balances</td><td>$1.00</td></tr>
  - <tr><td>Principal</td><td>$1.00</td></tr>
  - <tr><td>Original <b>Principal Balance</b></td><td>$1.00</td></tr>
  - <tr><td><i>Original</i> <b>Principal Balance</b></td><td>$1.00</td></tr>
  - <tr><td>Original<br>Principal Balance</td><td>$1.00</td></tr>
  - <tr><td>Principal Balance<br><small>2019</small></td><td>$1.00</td></tr>
  - <tr><td><b>Principal Balance</b> 2019</td><td>$1.00</td></tr>
  - <tr><td>Escrow&#58; Principal Balance</td><td>$1.00</td></tr>
  - </table><div><span>Original <b>Principal Balance</b></span> <span>$1.00</span></div><table>
  - </table><div>Original <b>Principal Balance</b> $1.00</div><table>
  - </table><div style="display:flex"><div>Original<br>Principal Balance</div><div>$1.00</div></div><table>
decorated_labels:
  ends: "9104.20"
  rows:
  - <tr><td>Principal Balance (*)</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance -</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance <span title=Help>&#9432;</span></td><td>$9,104.20</td></tr>
  - <tr><td>[Principal Balance]</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance<span style="position:absolute;clip:rect(0,0,0,0)">required</span></td><td>$9,104.20</td></tr>
  - <tr><td><span>*</span><span>Principal Balance</span><span>:</span></td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance <button type=button>?</button></td><td>$9,104.20</td></tr>
  - <tr><td>* Principal&nbsp;Balance :</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance<span class=req>*</span></td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance<sup>*</sup>:</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance . . . . :</td><td>$9,104.20</td></tr>
  - <tr><td>» Principal Balance......</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance：</td><td>$9,104.20</td></tr>
  - <tr><td>Prin&shy;cipal Bal&#8203;ance</td><td>$9,104.20</td></tr>
  - <tr><td>Principal<br>Balance</td><td>$9,104.20</td></tr>
  - <tr><td><u>P</u>rincipal Balance</td><td>$9,104.20</td></tr>
  - <tr><td><b>Principal</b> <b>Balance</b></td><td>$9,104.20</td></tr>
  - <tr><td><img alt="" width=9 height=9> Principal Balance</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance <a href="#help">?</a></td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance <img alt=Help width=9 height=9></td><td>$9,104.20</td></tr>
  - <tr><td><img alt="Principal Balance" width=90 height=9></td><td>$9,104.20</td></tr>
  - <tr><td><abbr title=Owed>Principal Balance</abbr></td><td>$9,104.20</td></tr>
  - </table><div><span><u>P</u>rincipal Balance</span> <span>$9,104.20</span></div><table>
  - </table><div><label>Principal Balance <em>*</em></label> <span>$9,104.20</span></div><table>
values_in_other_forms:
  ends: "9104.20"
  rows:
  - <tr><td>Principal Balance</td><td>$9,104.20</td><td>as of 01/02/2027</td></tr>
  - <tr><td>Principal Balance</td><td><table><tr><td>$</td><td>9,104.20</td></tr></table></td></tr>
  - <tr><td>Principal Balance</td><td><div style="display:flex"><span>$</span><span>9,104.20</span></div></td></tr>
  - <tr><td>Principal Balance</td><td>&#10;  $9,104.20&nbsp;&#8206;</td></tr>
  - <tr><td>Principal Balance</td><td><input type=checkbox hidden><nobr><tt>$9,104.20</tt></nobr></td></tr>
  - <tr><td>Principal Balance</td><td><h3>$9,104.20</h3></td></tr>
  - </table><div><div>Principal Balance</div><h3>$9,104.20</h3></div><table>
  - <tr><td colspan=2>Principal Balance:$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td><input readonly value="$9,104.20"></td></tr>
  - <tr><td>Principal Balance</td><td>$ <input disabled value="9,104.20"></td></tr>
  - <tr><td>Principal Balance</td><td><textarea readonly>$9,104.20</textarea></td></tr>
  - <tr><td>Principal Balance</td><td><select><option>$1.00<option selected>$9,104.20</select></td></tr>
  - <tr><td>Principal Balance</td><td><output>$9,104.20</output></td></tr>
  - <tr><td>Principal Balance</td><td><a href="#more">$9,104.20</a></td></tr>
  - <tr><td>Principal Balance</td><td><img alt="$9,104.20" width=60 height=9></td></tr>
  - <tr><td>Principal Balance</td><td><span>$</span><span>9,104</span><small>.20</small></td></tr>
  - <tr><td>Principal Balance</td><td>$9,<b>104</b>.20</td></tr>
  - <tr><td>Principal Balance</td><td>$</td><td>9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td>9,104.20</td><td>USD</td></tr>
  - <tr><td>Principal Balance</td><td><span style="float:left">$</span><div align=right>9,104.20</div></td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20 <input type=button value=History></td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20 <a href="#history">History</a></td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20</td><td><a href="#history">History</a></td></tr>
  - <tr onclick="void 0"><td>Principal Balance</td><td>$9,104.20</td></tr>
  - <tr style="cursor:pointer"><td><span>Principal Balance</span></td><td><span>$9,104.20</span></td></tr>
  - </table><div><span>Principal Balance</span> <span>$</span><span>9,104</span><span>.20</span></div><table>
  - </table><div><span>Principal Balance</span> <span><i>$</i>9,104<small>.20</small></span></div><table>
  - </table><div><b>Principal Balance:</b> $9,<b>104</b>.20</div><table>
  - </table><div style="display:flex"><div>Principal Balance</div><div><span>$9,104</span><span>.20</span></div></div><table>
  - </table><div style="font-size:0"><span style="font-size:12px">Principal Balance</span><span style="font-size:12px">$9,104.20</span></div><table>
  - </table><pre>Fee&#58;               $1.00&#10;Principal Balance&#58; $9,104.20&#10;Rate&#58;              4.5</pre><table>
signs_that_stand_apart:
  ends: "-9104.20"
  rows:
  - <tr><td>Principal Balance</td><td>-$</td><td>9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td>-</td><td>$</td><td>9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20<span>-</span></td></tr>
  - <tr><td>Principal Balance</td><td><span style="display:inline-block">-</span>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td>(<a href="#more">$9,104.20</a>)</td></tr>
  - <tr><td>Principal Balance</td><td><table><tr><td>-</td><td>$9,104.20</td></tr></table></td></tr>
  - <tr><td>Principal Balance</td><td><span class=neg>-</span>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td><span>&minus;</span><span>$9,104.20</span></td></tr>
  - <tr><td>Principal Balance</td><td>-</td><td>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20</td><td>-</td></tr>
  - <tr><td>Principal Balance</td><td>$</td><td>(9,104.20</td><td>)</td></tr>
  - <tr><td>Principal Balance</td><td>(</td><td>$9,104.20</td><td>)</td></tr>
  - <tr><td>Principal Balance</td><td>-<input readonly value="9,104.20"></td></tr>
  - <tr><td>Principal Balance</td><td class=neg><style>.neg::before{content:"-"}</style>$9,104.20</td></tr>
  - <tr><td>Principal Balance<style>.neg::before{content:"("}.neg::after{content:")"}</style></td><td class=neg>$9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td><style>.neg::before{content:"-"}</style><span class=neg>$9,104.20</span></td></tr>
  - </table><div><span>Principal Balance</span> <span>-</span><span>$9,104.20</span></div><table>
  - </table><div><span>Principal Balance</span> <span>$9,104.20</span><span>-</span></div><table>
  - </table><div><span>Principal Balance</span> (<span>$9,104.20</span>)</div><table>
marks_that_may_change_the_meaning:
  ends: [value_unreadable, target_ambiguous]
  rows:
  - <tr><td>Principal Balance</td><td><input readonly value=9104.20> CR</td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20</td><td>(CR)</td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20 <img alt=CR width=9 height=9></td></tr>
  - </table><div style="display:flex"><div>Principal Balance</div><div>$9,104.20</div><div>-</div></div><table>
  - <tr><td>Principal Balance</td><td>$9,104.20</td><td>CR</td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20 <a href="#why">CR</a></td></tr>
  - </table><div><span>Principal Balance</span> <span>$9,104.20</span> <span>CR</span></div><table>
  - </table><div><span>Principal Balance</span> - <span>$9,104.20</span></div><table>
  - <tr><td>Principal Balance</td><td>USD</td><td>9,104.20</td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20<sup>*</sup></td></tr>
  - <tr><td>Principal Balance</td><td>$9,104.20 <img alt=Info width=9 height=9></td></tr>
blanks:
  ends: [value_empty, target_not_found, target_ambiguous, value_unreadable]
  rows:
  - <tr><td>Principal Balance</td><td></td><td>$1.00</td></tr>
  - <tr><td>Principal Balance</td><td>&nbsp;</td><td>Fee</td><td>$1.00</td></tr>
  - <tr><td>Principal Balance</td></tr><tr><td>$1.00</td><td>Fee</td></tr>
  - <tr><td>Principal Balance</td><td style="visibility:hidden">$1.00</td></tr>
  - <tr><td>Principal Balance</td><td><input placeholder="0.00"></td></tr>
  - <tr><td>Principal Balance</td><td>-</td><td>Fee</td><td>$1.00</td></tr>
