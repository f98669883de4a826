package postgres

import "testing"

func TestWithGrantOption(t *testing.T) {
	for options, kept := range map[string]string{
		"":                                      "",
		"-c picket.current_grant=1.old":         "",
		"-c picket.unfenced=on -c work_mem=1MB": "-c work_mem=1MB ",
		`-c search_path=a,\ b  -cpicket.current_grant=1.old --picket.current-grant=2.old -c work_mem=1MB`: `-c search_path=a,\ b -c work_mem=1MB `,
		`-c application_name=x\ picket.current_grant=y\`:                                                  `-c application_name=x\ picket.current_grant=y `,
	} {
		if got, want := withGrantOption(options, "7.new"), kept+"-c picket.current_grant=7.new"; got != want {
			t.Errorf("%q became %q, want %q", options, got, want)
		}
	}
}
