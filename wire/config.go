package wire

// ConfigVersion is the version of the configuration file.
const ConfigVersion = 1

// Config is an installation's set-up, as picket apply reads it. It is the body of POST /v1/config/plan.
type Config struct {
	Version       int                           `json:"version" yaml:"version" enum:"1"`
	Targets       map[string]TargetConfig       `json:"targets,omitempty" yaml:"targets,omitempty" doc:"By name"`
	Policies      map[string]PolicyConfig       `json:"policies,omitempty" yaml:"policies,omitempty" doc:"By prefix"`
	Notifications map[string]NotificationConfig `json:"notifications,omitempty" yaml:"notifications,omitempty" doc:"By name"`
}

// TargetConfig is a target with its protections. A URL that is left out stays as the server has it.
type TargetConfig struct {
	URL          string                      `json:"url,omitempty" yaml:"url,omitempty" doc:"A URL that holds no secret"`
	URLFile      string                      `json:"url_file,omitempty" yaml:"url_file,omitempty" doc:"A file on the server's machine that holds the URL"`
	URLEnv       string                      `json:"url_env,omitempty" yaml:"url_env,omitempty" doc:"A variable of the server that holds the URL"`
	ApplyURL     string                      `json:"apply_url,omitempty" yaml:"apply_url,omitempty" doc:"The ordinary login as which Picket writes your rows"`
	ApplyURLFile string                      `json:"apply_url_file,omitempty" yaml:"apply_url_file,omitempty"`
	ApplyURLEnv  string                      `json:"apply_url_env,omitempty" yaml:"apply_url_env,omitempty"`
	Retain       string                      `json:"retain,omitempty" yaml:"retain,omitempty" doc:"How long its record keeps each change, such as 90d"`
	Protections  map[string]ProtectionConfig `json:"protections,omitempty" yaml:"protections,omitempty" doc:"By resource. SCHEMA.* stands for the tables that are not named"`
}

// ProtectionConfig is a [Protection] without its resource.
type ProtectionConfig struct {
	Scope        string   `json:"scope" yaml:"scope" doc:"A scope, or a template such as drafts/{id}"`
	Mode         string   `json:"mode,omitempty" yaml:"mode,omitempty" enum:"enforce,observe"`
	Exempt       []string `json:"exempt,omitempty" yaml:"exempt,omitempty,flow" doc:"Identities at the target that write without a grant"`
	ExemptMarked []string `json:"exempt_marked,omitempty" yaml:"exempt_marked,omitempty,flow" doc:"Logins that are exempt while they have set picket.unfenced"`
	Record       bool     `json:"record,omitempty" yaml:"record,omitempty" doc:"Keep what grants change, so that it can be read and undone"`
	Ignore       []string `json:"ignore,omitempty" yaml:"ignore,omitempty,flow" doc:"Recorded columns that never make an undo conflict"`
	Omit         []string `json:"omit,omitempty" yaml:"omit,omitempty,flow" doc:"Columns whose values are never recorded"`
}

// PolicyConfig is a [Policy] without its prefix. A field that is left out follows the configuration's next wider policy.
type PolicyConfig struct {
	Takeover        string `json:"takeover,omitempty" yaml:"takeover,omitempty" enum:"auto,review"`
	RequireApproval *bool  `json:"require_approval,omitempty" yaml:"require_approval,omitempty"`
	Effects         string `json:"effects,omitempty" yaml:"effects,omitempty" enum:"block,carry"`
	Rule            string `json:"rule,omitempty" yaml:"rule,omitempty" enum:"exact,highest"`
	MaxRows         *int64 `json:"max_rows,omitempty" yaml:"max_rows,omitempty" doc:"0 for no limit"`
	MaxRowsHourly   *int64 `json:"max_rows_hourly,omitempty" yaml:"max_rows_hourly,omitempty" doc:"0 for no limit"`
}

// NotificationConfig is a notification. A URL or a secret that is left out stays as the server has it.
type NotificationConfig struct {
	Format     string   `json:"format,omitempty" yaml:"format,omitempty" enum:"webhook,slack"`
	URL        string   `json:"url,omitempty" yaml:"url,omitempty" doc:"A webhook's URL with no user or query. Slack's URL is a secret"`
	URLFile    string   `json:"url_file,omitempty" yaml:"url_file,omitempty" doc:"A file on the server's machine that holds the URL"`
	URLEnv     string   `json:"url_env,omitempty" yaml:"url_env,omitempty" doc:"A variable of the server that holds the URL"`
	SecretFile string   `json:"secret_file,omitempty" yaml:"secret_file,omitempty" doc:"A file on the server's machine that holds the signing secret"`
	SecretEnv  string   `json:"secret_env,omitempty" yaml:"secret_env,omitempty" doc:"A variable of the server that holds the signing secret"`
	Kinds      []string `json:"kinds,omitempty" yaml:"kinds,omitempty,flow" doc:"Default: whatever needs a person"`
	Scopes     []string `json:"scopes,omitempty" yaml:"scopes,omitempty,flow"`
	Console    string   `json:"console,omitempty" yaml:"console,omitempty" doc:"The server's URL as people reach it, for links"`
}

// ConfigRemark is a sentence about one place in a configuration.
type ConfigRemark struct {
	Path   []string `json:"path" doc:"The keys that lead there, such as targets, shop"`
	Line   int      `json:"line,omitempty" doc:"Set by picket apply, which has the file"`
	Detail string   `json:"detail"`
}

// ConfigExport answers GET /v1/config.
type ConfigExport struct {
	Config  Config         `json:"config"`
	Omitted []ConfigRemark `json:"omitted,omitempty" doc:"Secrets that are stored in the ledger, and so are missing here"`
}

// What a [ConfigStep] does.
const (
	StepAdd    = "add"
	StepChange = "change"
	StepRemove = "remove"
)

// What a [ConfigStep] does that to.
const (
	ConfigTarget       = "target"
	ConfigProtection   = "protection"
	ConfigRetention    = "retention"
	ConfigPolicy       = "policy"
	ConfigNotification = "notification"
)

// ConfigStep is one difference. Unless it removes something, it has the request that makes the change.
type ConfigStep struct {
	Op      string   `json:"op" enum:"add,change,remove"`
	Kind    string   `json:"kind" enum:"target,protection,retention,policy,notification"`
	Name    string   `json:"name" doc:"The name, resource or prefix"`
	Target  string   `json:"target,omitempty" doc:"The target of a protection"`
	Path    []string `json:"path,omitempty" doc:"Its place in the configuration"`
	Details []string `json:"details,omitempty" doc:"Each setting that it gives or changes"`
	Weakens []string `json:"weakens,omitempty" doc:"Each way in which it weakens a fence"`

	AddTarget    *TargetRequest       `json:"add_target,omitempty"`
	Protect      *ProtectRequest      `json:"protect,omitempty"`
	Retain       *RetainRequest       `json:"retain,omitempty"`
	Policy       *PolicyRequest       `json:"policy,omitempty"`
	Notification *NotificationRequest `json:"notification,omitempty"`
}

// ConfigPlan answers POST /v1/config/plan. With any mistake it has no steps.
type ConfigPlan struct {
	Mistakes []ConfigRemark `json:"mistakes,omitempty"`
	Steps    []ConfigStep   `json:"steps" doc:"In the order in which to make them, with the removals last, except those that finish an interrupted change"`
	Warnings []Finding      `json:"warnings,omitempty"`
}
