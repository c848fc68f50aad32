function Get-Fibonacci($n) { if ($n -lt 2) { $n } else { (Get-Fibonacci ($n - 1)) + (Get-Fibonacci ($n - 2)) } }

Get-Fibonacci 17
$rows = 1..4000 | ForEach-Object { [pscustomobject]@{ Id = $_; Name = "item$($_ % 97)" } }
($rows | Where-Object Name -Match '1$' | Sort-Object Name | Group-Object Name | ConvertTo-Json -Depth 3 | ConvertFrom-Json).Count
if ($args -contains 'kill') { [Diagnostics.Process]::GetCurrentProcess().Kill() }
