import pytest

from tests.index.map.trees import map_of, python_class


@pytest.mark.parametrize(
    ("files", "needs"),
    [
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.10"'}, "Python ^3.10"),
        ({"setup.py": "setup(python_requires='>=3.9')", ".python-version": "3.12\n"}, "Python >=3.9"),
        ({"package.json": '{"name": "a"}', ".nvmrc": "v20.11\n"}, "Node v20.11"),
        ({"Gemfile": "gemspec", "a.gemspec": "s.required_ruby_version = '>= 3.1'"}, "Ruby >= 3.1"),
        ({"Gemfile": 'ruby file: ".ruby-version"', ".ruby-version": "ruby-3.4.4\n"}, "Ruby 3.4.4"),
        ({"build.gradle": "sourceCompatibility = JavaVersion.VERSION_1_8"}, "Java 1.8"),
        ({"build.gradle.kts": "kotlin { jvmToolchain(17) }"}, "Java 17"),
        ({"A.csproj": "<TargetFrameworks>net10.0;net8.0</TargetFrameworks>"}, ".NET 8.0"),
        (
            {"A.sln": '"a\\A.csproj"', "a/A.csproj": "", "Directory.Build.props": "<TargetFramework>net9.0<"},
            ".NET 9.0",
        ),
        ({"pubspec.yaml": "environment:\n  sdk: '>=3.5.0 <4.0.0'"}, "Dart >=3.5.0 <4.0.0"),
        ({"Package.swift": "// swift-tools-version:5.9"}, "Swift 5.9"),
        ({"CMakeLists.txt": "project(a)\nset(CMAKE_CXX_STANDARD 17)"}, "C++ 17"),
        (
            {"api/pyproject.toml": '[project]\nrequires-python = ">=3.11"', "api/a.py": "a = 1"},
            "Python >=3.11",
        ),
    ],
)
def test_the_oldest_toolchain_is_named(files, needs):
    assert f"Needs `{needs}`." in map_of(files)


def test_a_variable_is_no_version():
    assert "Needs" not in map_of({"package.json": '{"name": "a"}', ".nvmrc": "lts/*"})


@pytest.mark.parametrize(
    "opening",
    [
        "**Table of Contents**\n\n- [Use](#use)",
        "Table of contents:\n- [Use](#use)",
        "<details><summary>Table of Contents</summary>\n\n- [Use](#use)\n</details>",
        "This project was generated with Angular CLI.",
    ],
)
def test_boilerplate_is_no_description(opening):
    readme = f"# Shop\n\n{opening}\n\nSells shoes to horses.\n"
    text = map_of({"README.md": readme, "cart/README.md": readme, "cart/a.py": python_class("Cart")})
    assert text.startswith("# shop\n\nSells shoes to horses.\n")
    assert "- `cart/`: Sells shoes to horses." in text
