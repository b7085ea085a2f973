{{- /* Templates, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/*.klamm.dev.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
