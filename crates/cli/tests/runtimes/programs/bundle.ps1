# Publishes Work as one self-contained file, with the SDK's own bundler.
param($root, $work)
Add-Type -Path (Resolve-Path "$root/sdk/*/Microsoft.NET.HostModel.dll")
$template = Resolve-Path "$root/packs/Microsoft.NETCore.App.Host.*/*/runtimes/*/native/singlefilehost"
[Microsoft.NET.HostModel.AppHost.HostWriter]::CreateAppHost($template, "$PWD/host", 'Work.dll')
'{"runtimeOptions":{"includedFrameworks":[{"name":"Microsoft.NETCore.App","version":"8.0.0"}]}}' >Work.runtimeconfig.json

$files = [Collections.Generic.List[Microsoft.NET.HostModel.Bundle.FileSpec]]::new()
$files.Add([Microsoft.NET.HostModel.Bundle.FileSpec]::new("$PWD/host", 'Work'))
Get-Item $work, Work.runtimeconfig.json, "$root/shared/Microsoft.NETCore.App/*/*.dll" | ForEach-Object {
    $files.Add([Microsoft.NET.HostModel.Bundle.FileSpec]::new($_.FullName, $_.Name))
}
[Microsoft.NET.HostModel.Bundle.Bundler]::new('Work', "$PWD/single", 'None', $null, $null, [version]'8.0').GenerateBundle($files)
