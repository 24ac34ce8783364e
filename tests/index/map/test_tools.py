import json

import pytest

from tests.index.map.trees import commands

SIDE_TASKS = dict.fromkeys(("release", "test:watch", "fetch:spec-types"), "x")
SCRIPTS = json.dumps({"scripts": {"build": "tsc", "test": "jest", **SIDE_TASKS}})
CASES = {
    "pip": (
        {"pyproject.toml": '[project]\nname="a"\noptional-dependencies.dev=["pytest>=8"]\n[tool.ruff]'},
        {
            "Install": "pip install -e '.[dev]' (pyproject.toml)",
            "Test": "pytest (pyproject.toml)",
            "Lint": "ruff check . (pyproject.toml)",
        },
    ),
    "python with no test runner": (
        {"pyproject.toml": '[project]\nname="a"', "tests/test_a.py": ""},
        {"Install": "pip install -e . (pyproject.toml)"},
    ),
    "uv": (
        {"pyproject.toml": "[project]\n[build-system]\n[tool.pytest.ini_options]", "uv.lock": ""},
        {
            "Install": "uv sync (uv.lock)",
            "Build": "uv build (pyproject.toml)",
            "Test": "uv run pytest (pyproject.toml)",
        },
    ),
    "poetry": (
        {"pyproject.toml": '[tool.poetry]\nname="a"\n[tool.poetry.group.dev.dependencies]\npytest = "8"'},
        {"Install": "poetry install (pyproject.toml)", "Test": "poetry run pytest (pyproject.toml)"},
    ),
    "django site": (
        {"requirements.txt": "django", "manage.py": ""},
        {
            "Install": "pip install -r requirements.txt (requirements.txt)",
            "Test": "python manage.py test (manage.py)",
        },
    ),
    "tox": (
        {"tox.ini": "[tox]\n[testenv:lint]\n[testenv:release]\n"},
        {"Test": "tox (tox.ini)", "Lint": "tox -e lint (tox.ini)"},
    ),
    "tox with the project's own runner": (
        {"tox.ini": "[testenv]\nchangedir = t\ncommands =\n  {envpython} run.py {posargs}", "t/run.py": ""},
        {"Test": "cd t && python run.py, tox (tox.ini)"},
    ),
    "tox.ini that only holds settings": ({"tox.ini": "[pep8]\nignore=E1"}, {}),
    "nox": (
        {"noxfile.py": '@nox.session\ndef tests(s): ...\n@nox.session(name="lint")\ndef other(s): ...'},
        {"Test": "nox -s tests (noxfile.py)", "Lint": "nox -s lint (noxfile.py)"},
    ),
    **{
        lock: (
            {"package.json": SCRIPTS, lock: ""},
            {
                "Install": f"{install} ({lock})",
                "Build": f"{tool} run build (package.json)",
                "Test": f"{test} (package.json)",
            },
        )
        for lock, tool, install, test in [
            ("package-lock.json", "npm", "npm ci", "npm test"),
            ("pnpm-lock.yaml", "pnpm", "pnpm install", "pnpm test"),
            ("yarn.lock", "yarn", "yarn install", "yarn test"),
            ("bun.lock", "bun", "bun install", "bun run test"),
        ]
    },
    "declared package manager": (
        {"package.json": '{"packageManager": "yarn@4.1.0"}', "package-lock.json": ""},
        {"Install": "yarn install (package.json)"},
    ),
    "npm init": (
        {"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'},
        {"Install": "npm install (package.json)"},
    ),
    "make": (
        {"Makefile": ".PHONY: lint\nbuild := x\nall: a\ncheck:\n\t./t\ninstall:\n\tcp a /usr\n# test: no"},
        {"Build": "make all (Makefile)", "Test": "make check (Makefile)"},
    ),
    "make with an include": (
        {"Makefile": "include base.mk\ninstall:\n\tuv sync\n", "base.mk": "%: base-% ;\nbase-lint:\n\tx"},
        {"Install": "make install (Makefile)", "Lint": "make lint (base.mk)"},
    ),
    "just": (
        {"justfile": 'build target:\n  x\ntest *args:\n  x\n[private]\nlint:\n  x\nfmt a="b c":\n  x'},
        {"Test": "just test (justfile)", "Format": "just fmt (justfile)"},
    ),
    "task": ({"Taskfile.yml": "tasks:\n  test:\n    cmds: [x]"}, {"Test": "task test (Taskfile.yml)"}),
    "go": (
        {"go.mod": "module example.com/a\n"},
        {
            "Install": "go mod download (go.mod)",
            "Build": "go build ./... (go.mod)",
            "Test": "go test ./... (go.mod)",
            "Lint": "go vet ./... (go.mod)",
        },
    ),
    "cargo": (
        {"Cargo.toml": '[workspace]\nmembers=["a"]', "a/Cargo.toml": '[package]\nname="a"'},
        {
            "Build": "cargo build --workspace (Cargo.toml)",
            "Test": "cargo test --workspace (Cargo.toml)",
            "Lint": "cargo clippy --workspace (Cargo.toml)",
            "Format": "cargo fmt (Cargo.toml)",
        },
    ),
    "maven": (
        {"pom.xml": '<?xml version="1.0" encoding="ISO-8859-1"?><project xmlns="urn:x"/>', "mvnw": ""},
        {"Build": "./mvnw package (pom.xml)", "Test": "./mvnw test (pom.xml)"},
    ),
    "gradle with no wrapper": (
        {"build.gradle.kts": "// spotless"},
        {"Build": "gradle build (build.gradle.kts)", "Test": "gradle test (build.gradle.kts)"},
    ),
    "sbt": ({"build.sbt": ""}, {"Build": "sbt compile (build.sbt)", "Test": "sbt test (build.sbt)"}),
    "cmake": (
        {"CMakeLists.txt": "project(a)\ninclude(CTest)"},
        {
            "Build": "cmake -S . -B build && cmake --build build (CMakeLists.txt)",
            "Test": "ctest --test-dir build (CMakeLists.txt)",
        },
    ),
    "cmake with no tests": (
        {"CMakeLists.txt": "PROJECT(a)\n# enable_testing()"},
        {"Build": "cmake -S . -B build && cmake --build build (CMakeLists.txt)"},
    ),
    "dotnet": (
        {"My App.sln": 'Project("{1}") = "T", "tests\\T\\T.csproj", "{2}"'},
        {
            "Install": "dotnet restore 'My App.sln' (My App.sln)",
            "Build": "dotnet build 'My App.sln' (My App.sln)",
            "Test": "dotnet test 'My App.sln' (My App.sln)",
        },
    ),
    "ruby": (
        {
            "Gemfile": "gem 'rubocop'",
            "Rakefile": "Rake::TestTask.new do |t|\nend\nnamespace :a do\n  task :build",
        },
        {
            "Install": "bundle install (Gemfile)",
            "Test": "bundle exec rake test (Rakefile)",
            "Lint": "bundle exec rubocop (Gemfile)",
        },
    ),
    "composer": (
        {"composer.json": '{"require-dev": {"phpunit/phpunit": "9"}, "scripts": {"lint": ["x"]}}'},
        {
            "Install": "composer install (composer.json)",
            "Test": "vendor/bin/phpunit (composer.json)",
            "Lint": "composer run lint (composer.json)",
        },
    ),
    "mix": (
        {"mix.exs": "[app: :a]"},
        {"Install": "mix deps.get (mix.exs)", "Build": "mix compile (mix.exs)", "Test": "mix test (mix.exs)"},
    ),
    "swift": ({"Package.swift": ""}, {"Build": "swift build (Package.swift)"}),
    "projects in folders": (
        {
            "my api/pytest.ini": "",
            "my api/a.py": "a = 1",
            "web/deno.json": '{"tasks": {"test": "x"}}',
            "web/a.ts": "1",
        },
        {"Test": "cd 'my api' && pytest (my api/pytest.ini); cd web && deno task test (web/deno.json)"},
    ),
    "examples and vendored projects": (
        {"examples/a/package.json": SCRIPTS, "vendor/b/go.mod": "module b", "tests/c/Makefile": "test:"},
        {},
    ),
    "no manifest": ({"a.py": "", "tests/test_a.py": "", "b.go": "package b"}, {}),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_commands_are_those_that_the_files_declare(files, expected):
    assert commands(files) == expected
    assert commands({path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()}) == expected


PLATFORMS = {
    "android/settings.gradle": "",
    "android/app/A.kt": "class A",
    "windows/CMakeLists.txt": "project(a)",
    "windows/main.cpp": "int main() {}",
}


def test_a_flutter_app_gets_no_command_from_its_platform_folders():
    pubspec = "name: a\ndependencies:\n  flutter:\n    sdk: flutter\n"
    assert commands(PLATFORMS | {"pubspec.yaml": pubspec, "lib/main.dart": "", "test/a_test.dart": ""}) == {
        "Install": "flutter pub get (pubspec.yaml)",
        "Test": "flutter test (pubspec.yaml)",
        "Lint": "flutter analyze (pubspec.yaml)",
        "Format": "dart format . (pubspec.yaml)",
        "Run": "flutter run (pubspec.yaml)",
    }


def test_a_dart_package_uses_dart():
    assert commands({"pubspec.yaml": "name: a", "test/a_test.dart": ""})["Test"] == "dart test (pubspec.yaml)"


@pytest.mark.parametrize(("dependency", "is_native"), [("react-native", False), ("prettier", True)])
def test_android_is_a_platform_folder_only_of_a_framework(dependency, is_native):
    found = commands(PLATFORMS | {"package.json": json.dumps({"dependencies": {dependency: "1"}})})
    assert ("gradle test" in found.get("Test", "")) == is_native


@pytest.mark.parametrize("scope", ["all", "web"])
def test_each_kind_of_check_is_listed(scope):
    names = ("lint:fix", "lint:web:fix", "lint:a:b", f"lint:{scope}", f"typecheck:{scope}")
    found = commands({"package.json": json.dumps({"scripts": dict.fromkeys(names, "x")})})
    assert found["Lint"] == f"npm run lint:{scope}, npm run typecheck:{scope} (package.json)"


def test_a_solution_runs_its_web_project():
    files = {
        "Shop.sln": '"src\\Core\\Core.csproj" "src\\Web\\Web.csproj" "Web.Specs\\Web.Specs.csproj"',
        "src/Core/Core.csproj": '<Project Sdk="Microsoft.NET.Sdk"/>',
        "src/Web/Web.csproj": '<Project Sdk="Microsoft.NET.Sdk.Web"/>',
        "Web.Specs/Web.Specs.csproj": "<OutputType>Exe</OutputType> xunit",
    }
    assert commands(files)["Run"] == "dotnet run --project src/Web/Web.csproj (Shop.sln)"
