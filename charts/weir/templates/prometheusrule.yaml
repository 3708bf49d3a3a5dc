{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
{{- $rule := . }}
{{- $job := "{{ $labels.namespace }}/{{ $labels.autoscaler }}" }}
{{- $labels := merge (deepCopy $.Values.alerts.labels) (dict "severity" "warning") }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (dict "labels" (deepCopy .labels)) (include "weir.metadata" $ | fromYaml) | toYaml | nindent 2 }}
spec:
  groups:
    - name: weir
      rules:
        {{- range $problem, $summary := dict
          "Bottleneck" "{{ $labels.vertex }} holds the job back ({{ $labels.cause }})"
          "ScalingCannotHelp" "{{ $labels.vertex }} holds the job back, and scaling cannot help ({{ $labels.cause }})"
          "LimitReached" "a limit keeps {{ or $labels.vertex `the job` }} from growing ({{ $labels.cause }})"
          "Lagging" "the job is far behind its input"
          "RolledBack" "a rescale was undone"
          "SlotsTaken" "the job has given up slots that it needs to a job of higher priority"
          "RestartLoop" "the job keeps failing and restarting ({{ $labels.cause }})"
          "Stuck" "{{ $labels.vertex }} is stuck, and gets through no record"
          "WatermarkStalled" "{{ $labels.vertex }} holds the watermark back, so no results come out ({{ $labels.cause }})"
          "LateRecords" "{{ $labels.vertex }} drops records that come late"
          "SinkErrors" "{{ $labels.vertex }} fails to write some records"
          "CheckpointsFailing" "checkpoints are failing"
          "CheckpointsSlow" "checkpoints are slow at {{ $labels.vertex }} ({{ $labels.cause }})"
          "StateGrowing" "the job's state keeps growing"
          "MemoryPressure" "a TaskManager is running out of memory ({{ $labels.cause }})"
          "OtherAutoscaler" "something else rescales the job too, so Weir holds ({{ $labels.cause }})"
          "InputMultiplies" "each rescale may add a copy of every record, so Weir holds"
          "FlinkUnreachable" "Weir cannot measure the job ({{ $labels.cause }})"
        }}
        - alert: Weir{{ $problem }}
          # Without the pod's own labels, an alert stays the same when its job moves to another replica.
          expr: >-
            max by (namespace, autoscaler, vertex, vertex_id, cause{{ range $.Values.alerts.resourceLabels }}, {{ regexReplaceAll "[^a-zA-Z0-9]" . "_" }}{{ end }})
            ({{ eq $problem "Bottleneck" | ternary "weir_vertex_bottleneck" (printf "weir_job_problem{problem=%q}" $problem) }})
          {{- if not (has $problem (list "RolledBack" "SlotsTaken")) }}
          for: {{ $.Values.alerts.after }}
          {{- end }}
          {{- with $rule.keepFiringFor }}
          keep_firing_for: {{ . }}
          {{- end }}
          labels:
            {{- toYaml $labels | nindent 12 }}
          annotations:
            summary: {{ printf "%s: %s" $job $summary | quote }}
            description: {{ "For the evidence, run: kubectl describe flinkautoscaler -n {{ $labels.namespace }} {{ $labels.autoscaler }}" | quote }}
            runbook_url: {{ printf "%s#weir%s" $rule.runbookUrl (lower $problem) | quote }}
        {{- end }}
        - alert: WeirDown
          expr: absent(up{namespace={{ quote $.Release.Namespace }}, job={{ include "weir.fullname" $ | quote }}} == 1)
          for: {{ $.Values.alerts.after }}
          labels:
            {{- merge (dict "namespace" $.Release.Namespace) $labels | toYaml | nindent 12 }}
          annotations:
            summary: no replica of Weir can be scraped
            description: The jobs run on at their sizes, but nothing watches or rescales them.
            runbook_url: {{ printf "%s#weirdown" .runbookUrl | quote }}
{{- end }}
{{- end }}
