# For `promtool test rules`, beside the chart's rules as rules.json. Samples are a minute apart.
rule_files: [rules.json]
tests:
  - name: a bottleneck fires after five minutes, and stands while its job moves to another replica
    interval: 1m
    input_series:
      - series: 'weir_vertex_bottleneck{pod="a", namespace="shop", autoscaler="orders", vertex="enrich", cause="Underprovisioned"}'
        values: 1x7 stale
      - series: 'weir_vertex_bottleneck{pod="b", namespace="shop", autoscaler="orders", vertex="enrich", cause="Underprovisioned"}'
        values: _x9 1x3 stale
    alert_rule_test:
      - {alertname: WeirBottleneck, eval_time: 4m}
      - alertname: WeirBottleneck
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, vertex: enrich, cause: Underprovisioned}
            exp_annotations:
              summary: "shop/orders: enrich holds the job back (Underprovisioned)"
              description: &describe "For the evidence, run: kubectl describe flinkautoscaler -n shop orders"
              runbook_url: docs/alerts.md#weirbottleneck
      - {alertname: WeirBottleneck, eval_time: 17m}

  - name: a hot key
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="ScalingCannotHelp", pod="a", namespace="shop", autoscaler="orders", vertex="count", cause="Skew"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirScalingCannotHelp, eval_time: 4m}
      - alertname: WeirScalingCannotHelp
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, vertex: count, cause: Skew}
            exp_annotations:
              summary: "shop/orders: count holds the job back, and scaling cannot help (Skew)"
              description: *describe
              runbook_url: docs/alerts.md#weirscalingcannothelp
      - {alertname: WeirScalingCannotHelp, eval_time: 12m}

  - name: too few slots
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="LimitReached", pod="a", namespace="shop", autoscaler="orders", cause="NotEnoughSlots"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirLimitReached, eval_time: 4m}
      - alertname: WeirLimitReached
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: NotEnoughSlots}
            exp_annotations:
              summary: "shop/orders: a limit keeps the job from growing (NotEnoughSlots)"
              description: *describe
              runbook_url: docs/alerts.md#weirlimitreached
      - {alertname: WeirLimitReached, eval_time: 12m}

  - name: a rollback fires at once
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="RolledBack", pod="a", namespace="shop", autoscaler="orders", cause="RollingBack"}'
        values: _ 1x6 stale
    alert_rule_test:
      - {alertname: WeirRolledBack, eval_time: 0m}
      - alertname: WeirRolledBack
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: RollingBack}
            exp_annotations:
              summary: "shop/orders: a rescale was undone"
              description: *describe
              runbook_url: docs/alerts.md#weirrolledback
      - {alertname: WeirRolledBack, eval_time: 12m}

  - name: giving way fires at once
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="SlotsTaken", pod="a", namespace="shop", autoscaler="orders", cause="GivingWay"}'
        values: _ 1x6 stale
    alert_rule_test:
      - alertname: WeirSlotsTaken
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: GivingWay}
            exp_annotations:
              summary: "shop/orders: the job has given up slots that it needs to a job of higher priority"
              description: *describe
              runbook_url: docs/alerts.md#weirslotstaken
      - {alertname: WeirSlotsTaken, eval_time: 12m}

  - name: RestartLoop
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="RestartLoop", pod="a", namespace="shop", autoscaler="orders", cause="UserCode"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirRestartLoop, eval_time: 4m}
      - alertname: WeirRestartLoop
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: UserCode}
            exp_annotations:
              summary: "shop/orders: the job keeps failing and restarting (UserCode)"
              description: *describe
              runbook_url: docs/alerts.md#weirrestartloop

  - name: Stuck
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="Stuck", pod="a", namespace="shop", autoscaler="orders", vertex="store", cause="Stuck"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirStuck, eval_time: 4m}
      - alertname: WeirStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, vertex: store, cause: Stuck}
            exp_annotations:
              summary: "shop/orders: store is stuck, and gets through no record"
              description: *describe
              runbook_url: docs/alerts.md#weirstuck

  - name: WatermarkStalled
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="WatermarkStalled", pod="a", namespace="shop", autoscaler="orders", vertex="bids", cause="EmptyPartition"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirWatermarkStalled, eval_time: 4m}
      - alertname: WeirWatermarkStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, vertex: bids, cause: EmptyPartition}
            exp_annotations:
              summary: "shop/orders: bids holds the watermark back, so no results come out (EmptyPartition)"
              description: *describe
              runbook_url: docs/alerts.md#weirwatermarkstalled

  - name: LateRecords
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="LateRecords", pod="a", namespace="shop", autoscaler="orders", vertex="count", cause="LateRecords"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirLateRecords, eval_time: 4m}
      - alertname: WeirLateRecords
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, vertex: count, cause: LateRecords}
            exp_annotations:
              summary: "shop/orders: count drops records that come late"
              description: *describe
              runbook_url: docs/alerts.md#weirlaterecords

  - name: SinkErrors
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="SinkErrors", pod="a", namespace="shop", autoscaler="orders", vertex="store", cause="SinkErrors"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirSinkErrors, eval_time: 4m}
      - alertname: WeirSinkErrors
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, vertex: store, cause: SinkErrors}
            exp_annotations:
              summary: "shop/orders: store fails to write some records"
              description: *describe
              runbook_url: docs/alerts.md#weirsinkerrors

  - name: CheckpointsSlow
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="CheckpointsSlow", pod="a", namespace="shop", autoscaler="orders", vertex="count", cause="Upload"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirCheckpointsSlow, eval_time: 4m}
      - alertname: WeirCheckpointsSlow
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, vertex: count, cause: Upload}
            exp_annotations:
              summary: "shop/orders: checkpoints are slow at count (Upload)"
              description: *describe
              runbook_url: docs/alerts.md#weircheckpointsslow

  - name: StateGrowing
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="StateGrowing", pod="a", namespace="shop", autoscaler="orders", cause="Heap"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirStateGrowing, eval_time: 4m}
      - alertname: WeirStateGrowing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: Heap}
            exp_annotations:
              summary: "shop/orders: the job's state keeps growing"
              description: *describe
              runbook_url: docs/alerts.md#weirstategrowing

  - name: MemoryPressure
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="MemoryPressure", pod="a", namespace="shop", autoscaler="orders", cause="Metaspace"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirMemoryPressure, eval_time: 4m}
      - alertname: WeirMemoryPressure
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: Metaspace}
            exp_annotations:
              summary: "shop/orders: a TaskManager is running out of memory (Metaspace)"
              description: *describe
              runbook_url: docs/alerts.md#weirmemorypressure

  - name: failing checkpoints
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="CheckpointsFailing", pod="a", namespace="shop", autoscaler="orders", cause="CheckpointsFailing"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirCheckpointsFailing, eval_time: 4m}
      - alertname: WeirCheckpointsFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: CheckpointsFailing}
            exp_annotations:
              summary: "shop/orders: checkpoints are failing"
              description: *describe
              runbook_url: docs/alerts.md#weircheckpointsfailing
      - {alertname: WeirCheckpointsFailing, eval_time: 12m}

  - name: a second autoscaler
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="OtherAutoscaler", pod="a", namespace="shop", autoscaler="orders", cause="ClaimedTwice"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirOtherAutoscaler, eval_time: 4m}
      - alertname: WeirOtherAutoscaler
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: ClaimedTwice}
            exp_annotations:
              summary: "shop/orders: something else rescales the job too, so Weir holds (ClaimedTwice)"
              description: *describe
              runbook_url: docs/alerts.md#weirotherautoscaler
      - {alertname: WeirOtherAutoscaler, eval_time: 12m}

  - name: a source that copies at each restore
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="InputMultiplies", pod="a", namespace="shop", autoscaler="orders", cause="InputMultiplies"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirInputMultiplies, eval_time: 4m}
      - alertname: WeirInputMultiplies
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: InputMultiplies}
            exp_annotations:
              summary: "shop/orders: each rescale may add a copy of every record, so Weir holds"
              description: *describe
              runbook_url: docs/alerts.md#weirinputmultiplies

  - name: a job that is far behind
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="Lagging", pod="a", namespace="shop", autoscaler="orders", cause="Lagging"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirLagging, eval_time: 4m}
      - alertname: WeirLagging
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: Lagging}
            exp_annotations:
              summary: "shop/orders: the job is far behind its input"
              description: *describe
              runbook_url: docs/alerts.md#weirlagging

  - name: a job without metrics
    interval: 1m
    input_series:
      - series: 'weir_job_problem{problem="FlinkUnreachable", pod="a", namespace="shop", autoscaler="orders", cause="MetricsUnavailable"}'
        values: 1x7 stale
    alert_rule_test:
      - {alertname: WeirFlinkUnreachable, eval_time: 4m}
      - alertname: WeirFlinkUnreachable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, autoscaler: orders, cause: MetricsUnavailable}
            exp_annotations:
              summary: "shop/orders: Weir cannot measure the job (MetricsUnavailable)"
              description: *describe
              runbook_url: docs/alerts.md#weirflinkunreachable
      - {alertname: WeirFlinkUnreachable, eval_time: 12m}

  - name: Weir is down once its last replica is, whatever other releases do
    interval: 1m
    input_series:
      - {series: 'up{job="weir", namespace="weir-system", pod="a"}', values: 0x30}
      - {series: 'up{job="weir", namespace="weir-system", pod="b"}', values: 1x9 stale _x9 1x10}
      - {series: 'up{job="weir", namespace="other", pod="c"}', values: 1x30}
    alert_rule_test:
      - {alertname: WeirDown, eval_time: 14m}
      - alertname: WeirDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: weir-system}
            exp_annotations:
              summary: no replica of Weir can be scraped
              description: The jobs run on at their sizes, but nothing watches or rescales them.
              runbook_url: docs/alerts.md#weirdown
      - {alertname: WeirDown, eval_time: 21m}
