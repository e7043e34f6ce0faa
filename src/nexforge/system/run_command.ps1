# Runs the command in $env:NEXFORGE_SCRIPT. It fails if its last program or its last statement did.
$ProgressPreference = 'SilentlyContinue'
$OutputEncoding = [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false
$nfText, $env:NEXFORGE_SCRIPT = $env:NEXFORGE_SCRIPT, $null
$nfScript = try { [ScriptBlock]::Create($nfText + [Environment]::NewLine + '$global:nfHasPassed = $?') }
    catch { [Console]::Error.WriteLine($_.Exception.InnerException.Message); exit 2 }
$global:nfHasPassed = $false
# Without Out-Default, `exit` would drop a table that is still being laid out.
& $nfScript | Out-Default
$nfCause = if (-not $nfHasPassed -and $Error) { $Error[0].FullyQualifiedErrorId }
if ($nfCause -eq 'CommandNotFoundException') { exit 127 }
if ($LASTEXITCODE) { exit $LASTEXITCODE }
# Version 5.1 counts what a program writes to a redirected stderr as a failure.
if ($nfCause -and $nfCause -notlike 'NativeCommandError*') { exit 1 }
exit 0
