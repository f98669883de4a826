module github.com/picket/picket/e2e

go 1.26.0

require github.com/picket/picket v0.0.0

replace github.com/picket/picket => ../
