# Runs many parts of PowerShell's engine, and prints the same each time.
class Item { [string] $Name; [int] $Price; [int] Twice() { return 2 * $this.Price } }
function Get-Square {
    [CmdletBinding()] param([Parameter(ValueFromPipeline)] [ValidateRange(1, 20)] [int] $Number)
    process { $Number * $Number }
}
$sum = 1..20 | Get-Square | Where-Object { $_ % 2 } | Measure-Object -Sum
Join-Path (-join ('nee', 'dle')) $sum.Sum
try { Get-Item /no/such/file -ErrorAction Stop } catch { $_.Exception.Message } finally { 'finally' }
try { Get-Square 99 } catch { $_.FullyQualifiedErrorId }
& { trap { "trapped $_"; continue }; 1 / 0 }
$items = 1..9 | ForEach-Object { [Item] @{ Name = "item $_"; Price = $_ * 7 % 5 } }
$items | Sort-Object Price, Name | Format-Table Name, Price, @{ Name = 'Twice'; Expression = { $_.Twice() } } | Out-String
$items | Group-Object Price | Format-List Name, Count | Out-String
($items | ConvertTo-Json -Compress | ConvertFrom-Json | ConvertTo-Csv) -join ';'
[Management.Automation.PSSerializer]::Deserialize([Management.Automation.PSSerializer]::Serialize($items))[3].Name
switch -Regex ('alpha', 'b2') { '\d' { "digit in $_" } default { $_ -replace 'a', 'o' } }
([xml] '<a><b c="d"/></a>').a.b.c
'{0:x} {1:n1}' -f 255, 2.25
1..3 | ForEach-Object -Parallel { $_ * 2 } | Sort-Object
(TabExpansion2 'Get-ChildI' 10).CompletionMatches.CompletionText
