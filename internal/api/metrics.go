package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/picket/picket/fence"
)

// metrics have labels from fixed sets alone: operations and codes.
type metrics struct {
	handler   http.Handler
	requests  *prometheus.CounterVec
	latencies *prometheus.HistogramVec
}

func newMetrics(a *API) *metrics {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "picket_requests_total", Help: "Requests by operation and outcome: ok, or the refusal's code.",
		}, []string{"operation", "code"}),
		latencies: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "picket_request_duration_seconds", Help: "Time to answer, including any wait that the caller asked for.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60},
		}, []string{"operation"}),
	}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "picket_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": a.config.Version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.latencies, build, statusCollector{a},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

func (m *metrics) observe(operation string, code fence.Code, took time.Duration) {
	m.requests.WithLabelValues(operation, cmp.Or(string(code), "ok")).Inc()
	m.latencies.WithLabelValues(operation).Observe(took.Seconds())
}

// statusCollector reports the server's status. A standby knows none of it, and
// leaves it out: a zero would say that all is well.
type statusCollector struct{ api *API }

// Describe sends nothing, which tells the registry that the set of metrics varies.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("picket_"+name, help, nil, nil), prometheus.GaugeValue, value)
	}
	flag := func(name, help string, on bool) { gauge(name, help, map[bool]float64{true: 1}[on]) }
	s := c.api.Server()
	flag("active", "1 if this server has the ledger, 0 on a standby.", s != nil)
	flag("ready", "1 if this server can hand out grants.", c.api.ready() == nil)
	if s == nil {
		return
	}
	status := s.Health()
	flag("sealed", "1 while the ledger waits to be admitted.", status.Seal != nil)
	flag("disk_full", "1 while the ledger's disk is full.", s.DiskFull())
	flag("witness_up", "1 if the witness answers.", status.WitnessError == "")
	gauge("epoch", "The newest epoch.", float64(status.Epoch))
	gauge("witness_epoch", "The newest epoch that the witness has recorded.", float64(status.WitnessEpoch))
	gauge("events", "Events in the evidence log.", float64(status.Events))
	gauge("grants", "Open grants.", float64(status.Grants))
	gauge("waiters", "Queued acquires.", float64(status.Waiters))
	gauge("holds", "Holds in force.", float64(status.Holds))
	gauge("partial_holds", "Holds that a receiver or the witness has not acknowledged, or that wait for a call through a gate.", float64(status.PartialHolds))
	gauge("blocked_scopes", "Scopes that an unknown effect, a permit or a target keeps closed.", float64(status.BlockedScopes))
	gauge("unknown_outcomes", "Effects and actions that wait for an operator.", float64(status.Unknown))
	gauge("proposals", "Proposals that wait for a decision.", float64(status.Proposals))
	gauge("permits", "Calls through gates that are open or unknown.", float64(status.Permits))
	gauge("unknown_permits", "Permits that wait for an operator.", float64(status.UnknownPermits))
	gauge("blocking_permits", "Permits that have outlasted their grant, and keep its scopes closed.", float64(status.BlockingPermits))
	now, _ := c.api.config.Clock.Now()
	gauge("oldest_permit_age_seconds", "How long ago the oldest open or unknown permit began; 0 if there is none.", now.Sub(cmp.Or(status.OldestPermitAt, now)).Seconds())
	gauge("targets", "Targets.", float64(status.Targets))
	gauge("targets_down", "Targets that are unreachable, obstructed, sealed or missing.", float64(status.TargetsDown))
	gauge("targets_sealed", "Targets that are sealed.", float64(status.TargetsSealed))
	gauge("notifications_failing", "Notifications whose last message did not arrive.", float64(status.NotificationsFailing))
	if size, known := s.RecordSizes(); known {
		gauge("record_changes", "Changes that the targets' records hold, as last estimated.", float64(size.Changes))
		gauge("record_bytes", "Bytes that the targets' records take, as last measured.", float64(size.Bytes))
	}
}
