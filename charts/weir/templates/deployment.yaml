{{- $readers := include "weir.metrics.readers" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
  annotations:
    weir.dev/metrics-readers: {{ $readers }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.history.volume.enabled }}
  # The old pod must let go of the volume before the new one can start.
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  {{- end }}
  selector:
    matchLabels:
      {{- include "weir.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "weir.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with merge (include "weir.metrics.tokenAnnotation" . | fromYaml) (.Values.podAnnotations | default dict) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "weir.fullname" . }}
      enableServiceLinks: false
      securityContext:
        {{- $context := deepCopy (.Values.podSecurityContext | default dict) }}
        {{- if not (hasKey $context "fsGroup") }}
        {{- $context = merge $context (ternary (dict "fsGroup" 65532) dict .Values.history.volume.enabled) }}
        {{- else if has $context.fsGroup (list nil "") }}
        {{- $context = omit $context "fsGroup" }}
        {{- end }}
        {{- toYaml $context | nindent 8 }}
      {{- if or .Values.history.volume.enabled .Values.caConfigMap }}
      volumes:
        {{- with .Values.caConfigMap }}
        - name: ca
          configMap:
            name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- if .Values.history.volume.enabled }}
        - name: history
          persistentVolumeClaim:
            claimName: {{ .Values.history.volume.existingClaim | default (include "weir.fullname" .) | quote }}
      {{- end }}
      containers:
        - name: weir
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --listen=:8080
            {{- if eq $readers "anyone" }}
            - --public-metrics
            {{- end }}
            - --log-format={{ .Values.log.format }}
            - --lease={{ .Release.Namespace }}/{{ include "weir.fullname" . }}
            - --max-concurrent-rescales={{ .Values.maxConcurrentRescales }}
            - --alert-after={{ .Values.alerts.after }}
            {{- range $name, $value := .Values.alerts.labels }}
            - {{ printf "--alert-label=%s=%s" $name $value | quote }}
            {{- end }}
            {{- range .Values.alerts.resourceLabels }}
            - --resource-label={{ . }}
            {{- end }}
            {{- with .Values.defaults }}
            {{- $crd := $.Files.Get "files/flinkautoscalers.yaml" | fromYaml }}
            {{- $fields := (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec.properties }}
            {{- range keys . }}
            {{- if not (hasKey $fields .) }}
            {{- fail (printf "defaults.%s is no field of a FlinkAutoscaler; they are %s" . (keys $fields | sortAlpha | join ", ")) }}
            {{- end }}
            {{- end }}
            - {{ printf "--defaults=%s" (toJson .) | quote }}
            {{- end }}
            {{- with .Values.limits }}
            - {{ printf "--limits=%s" (toJson .) | quote }}
            {{- end }}
            {{- if .Values.alerts.shareExceptionMessages }}
            - --share-exception-messages
            {{- end }}
            {{- with .Values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- range .Values.allowHosts }}
            - {{ printf "--allow-host=%s" . | quote }}
            {{- end }}
            {{- if .Values.takeSlotsAcrossNamespaces }}
            - --take-slots-across-namespaces
            {{- end }}
            {{- if .Values.paused }}
            - --paused
            {{- end }}
            {{- if .Values.history.volume.enabled }}
            - --history=/var/lib/weir/history.db
            {{- end }}
            {{- with .Values.history.retention }}
            - --history-retention={{ . }}
            {{- end }}
            {{- with .Values.history.maxSize }}
            - --history-max-size={{ . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: RUST_LOG
              value: {{ .Values.log.level | quote }}
            {{- if eq $readers "token" }}
            - name: WEIR_METRICS_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ include "weir.metrics.secretName" . | quote }}
                  key: WEIR_METRICS_TOKEN
            {{- end }}
            {{- with .Values.history.secretName }}
            - name: WEIR_HISTORY
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: WEIR_HISTORY
            {{- end }}
            {{- if .Values.history.volume.enabled }}
            # The root file system is read-only.
            - name: SQLITE_TMPDIR
              value: /var/lib/weir
            {{- end }}
            {{- if .Values.caConfigMap }}
            - name: SSL_CERT_DIR
              value: /etc/ssl/certs:/etc/weir/ca
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.alerts.secretName }}
          envFrom:
            - secretRef:
                name: {{ quote . }}
          {{- end }}
          {{- if or .Values.history.volume.enabled .Values.caConfigMap }}
          volumeMounts:
          {{- end }}
          {{- if .Values.caConfigMap }}
            - name: ca
              mountPath: /etc/weir/ca
              readOnly: true
          {{- end }}
          {{- if .Values.history.volume.enabled }}
            - name: history
              mountPath: /var/lib/weir
          {{- end }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
