# Loaded into each Ruby of a check. Under Minitest, test-unit or RSpec it picks the chosen tests, and writes each result.
# It requires no library, since that would fix a gem's version before Bundler has chosen one.
module NexforgeReporter
  FOLDER = ENV["NEXFORGE_TESTS"]
  ASSERTION = /Assertion|Expectation|MultipleExceptionError/

  # Those of `test_results/orders.py`, one a line: the project's root, those that are on, and the chosen tests.
  PROJECT, SWITCHED_ON, *chosen = FOLDER && File.read(File.join(FOLDER, "plain_orders"), encoding: "UTF-8").split("\n")
  CHOSEN = chosen.each_with_object({}) { |id, all| all[id] = true }
  FIRST_FOLDER = Dir.pwd

  class << self
    # The file stays empty until the run ends, so that a run that was cut short shows.
    def start
      return if @lines
      @lines = []
      @process = Process.pid
      @file = File.join(FOLDER, "#{Random.new.bytes(8).unpack1("H*")}.lines")
      write(@file, "")
      ENV.delete("NEXFORGE_TESTS") # a runner that a test starts is no part of the check
    end

    def finish
      return unless @lines && @process == Process.pid
      write(@file, @lines.join + %({"is_forgiving":false}\n))
      @lines = nil
    end

    def chosen?(id)
      CHOSEN.empty? || CHOSEN.key?(plain(id))
    end

    # The error is an exception, or the message of a failed assertion.
    def add(id, outcome, file, error = nil)
      return unless @lines
      @has_failures = true if %w[failed unloaded].include?(outcome)
      fields = { id: json(id), outcome: json(outcome), unit: json(unit(file)) }
      if error.is_a?(String)
        fields[:reason] = json(error[0, 1000])
      elsif error
        fields[:reason] = json("#{error.class}: #{error.message}"[0, 1000])
        fields[:crashed] = error.class.name !~ ASSERTION
      end
      @lines << "{#{fields.map { |name, value| %("#{name}":#{value}) }.join(",")}}\n"
    end

    def unit(file)
      file ? plain(File.expand_path(file, FIRST_FOLDER)).delete_prefix("#{PROJECT}/") : ""
    end

    def on?(order)
      SWITCHED_ON.split.include?(order)
    end

    # Failures that may be allowed must not keep the rest of the check from running.
    def go_on_after_failures(ending)
      return unless @has_failures && @process == Process.pid && on?("goes_on")
      return unless ending.is_a?(SystemExit) && !ending.success?
      write(File.join(FOLDER, "hidden_exit_code"), ending.status.to_s)
      exit 0
    end

    private

    def write(path, text)
      WRITE.call(path, text)
    end

    def plain(text)
      text.to_s.dup.force_encoding("UTF-8").scrub("?").tr("\x00-\x1f", " ")
    end

    def json(text)
      %("#{plain(text).gsub(/["\\]/) { |found| "\\#{found}" }}")
    end
  end

  WRITE = File.method(:binwrite) # a test may leave it replaced

  # A spec's method has a number, which changes when another is put before it.
  def self.minitest_id(class_name, name)
    title = name[/\Atest_\d{4}_(.*)/m, 1]
    title ? "#{class_name} > #{title}" : "#{class_name}##{name}"
  end

  module MinitestReporter
    def start
      NexforgeReporter.start
      super
    end

    def record(result)
      failure = result.failures.first
      error = failure.respond_to?(:error) ? failure.error : failure
      outcome = result.passed? ? "passed" : "failed"
      outcome, error = "skipped", nil if result.skipped?
      class_name = result.respond_to?(:klass) ? result.klass : result.class.name
      file = result.respond_to?(:source_location) ? result.source_location.first : nil
      NexforgeReporter.add(NexforgeReporter.minitest_id(class_name, result.name), outcome, file, error)
      super
    end

    def report
      NexforgeReporter.finish
      super
    end
  end

  module MinitestChoice
    def runnable_methods
      super.select { |method| NexforgeReporter.chosen?(NexforgeReporter.minitest_id(name, method)) }
    end
  end

  module TestUnitRun
    def run(*)
      NexforgeReporter.start
      super.tap { NexforgeReporter.finish }
    end
  end

  module TestUnitCase
    def run(result, *, **)
      data = respond_to?(:data_label) && data_label ? "[#{data_label}]" : ""
      id = "#{self.class.name}##{method_name}#{data}"
      return unless NexforgeReporter.chosen?(id)
      earlier = result.faults.size
      super
      faults = result.faults.drop(earlier).reject { |fault| fault.label == "Notification" }
      fault = faults.find { |each| %w[Failure Error].include?(each.label) }
      outcome = faults.empty? ? "passed" : "skipped"
      outcome = "failed" if fault
      error = fault.respond_to?(:exception) ? fault.exception : fault&.message
      file = respond_to?(method_name) ? method(method_name).source_location&.first : nil
      NexforgeReporter.add(id, outcome, file, error)
    end
  end

  # An example with no title gets one only as it runs, so it is known by its place among those of its group.
  def self.rspec_id(example)
    group = example.example_group
    untitled = group.examples.select { |each| each.metadata[:description_args].empty? }
    title = untitled.include?(example) ? "(example #{untitled.index(example) + 1})" : example.metadata[:description]
    [unit(rspec_file(example)), *group.parent_groups.reverse.map(&:description), title].join(" > ")
  end

  def self.rspec_file(example)
    example.metadata[:rerun_file_path] || example.metadata[:file_path]
  end

  module RSpecReporter
    def start(*)
      NexforgeReporter.start
      RSpec.configuration.force(fail_fast: false) unless NexforgeReporter.on?("may_stop_early")
      super
    end

    { example_passed: "passed", example_failed: "failed", example_pending: "skipped" }.each do |event, outcome|
      define_method(event) do |example|
        error = outcome == "failed" ? example.execution_result.exception : nil
        NexforgeReporter.add(NexforgeReporter.rspec_id(example), outcome, NexforgeReporter.rspec_file(example), error)
        super(example)
      end
    end

    def notify_non_example_exception(error, where)
      NexforgeReporter.start
      file = where[/loading (.+)\.\z/, 1]
      NexforgeReporter.add(file ? NexforgeReporter.unit(file) : where, "unloaded", file, error)
      super
    end

    def finish
      NexforgeReporter.finish
      super
    end
  end

  module RSpecChoice
    def filtered_examples
      CHOSEN.empty? ? super : super.select { |example| NexforgeReporter.chosen?(NexforgeReporter.rspec_id(example)) }
    end
  end

  # By the name of a class, what is done once it is defined.
  HOOKS = {
    "Minitest::CompositeReporter" => ->(defined) { defined.prepend(MinitestReporter) },
    "Minitest::Test" => ->(defined) { defined.singleton_class.prepend(MinitestChoice) },
    "Test::Unit::UI::TestRunnerMediator" => ->(defined) { defined.prepend(TestUnitRun) },
    "Test::Unit::TestCase" => ->(defined) { defined.prepend(TestUnitCase) },
    "RSpec::Core::Reporter" => ->(defined) { defined.prepend(RSpecReporter) },
    "RSpec::Core::ExampleGroup" => ->(defined) { defined.singleton_class.prepend(RSpecChoice) }
  }
  NAME = Module.instance_method(:name) # a class may have another of its own

  if FOLDER
    TracePoint.new(:end) { |point| HOOKS.delete(NAME.bind(point.self).call)&.call(point.self) }.enable
    at_exit { go_on_after_failures($!) } # the first to be registered is the last to run
  end
end
