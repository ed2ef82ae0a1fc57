"""What the stacks of each language look like around a program's own functions."""

from dataclasses import dataclass


@dataclass
class Language:
    name: str
    function: str  # formats of a program's own names
    file: str
    library_file: str
    server: str  # the frames above every handler; like the rest, calls are joined by " > "
    output: str  # where responses are written, which makes the top row of `top`
    background: str
    libraries: tuple


GO = Language(
    "go", "shop/{service}/{area}.(*{Area}).{verb}{Noun}", "/build/{service}/{area}/{noun}.go",
    "/usr/local/go/src/{stem}.go",
    "net/http.(*conn).serve > net/http.serverHandler.ServeHTTP > shop/kit.Recover.func1 > "
    "shop/kit.Trace.func1 > shop/kit.AccessLog.func1 > shop/kit.Deadline.func1 > "
    "shop/kit.Authenticate.func1 > net/http.(*ServeMux).ServeHTTP > net/http.HandlerFunc.ServeHTTP",
    "compress/gzip.(*Writer).Write > compress/flate.(*compressor).write > "
    "compress/flate.(*compressor).deflate > compress/flate.(*compressor).findMatch",
    "runtime.gcBgMarkWorker > runtime.systemstack > runtime.gcDrain > runtime.scanobject",
    ("encoding/json.Marshal > encoding/json.(*encodeState).reflectValue > "
     "encoding/json.structEncoder.encode > encoding/json.stringEncoder",
     "encoding/json.Unmarshal > encoding/json.(*decodeState).value > "
     "encoding/json.(*decodeState).object > encoding/json.(*decodeState).literalStore",
     "runtime.growslice > runtime.mallocgc > runtime.memclrNoHeapPointers",
     "runtime.mapassign_faststr > runtime.hashGrow > runtime.newarray > runtime.mallocgc",
     "fmt.Sprintf > fmt.(*pp).doPrintf > fmt.(*pp).printArg > fmt.(*fmt).fmtInteger",
     "database/sql.(*DB).QueryContext > database/sql.(*DB).queryDC > net.(*conn).Write > "
     "internal/poll.(*FD).Write > syscall.write > syscall.Syscall",
     "sort.Slice > sort.pdqsort_func > sort.pdqsort_func > sort.insertionSort_func",
     "crypto/sha256.Sum256 > crypto/sha256.(*digest).Write > crypto/sha256.block"))

JAVA = Language(
    "java", "com.shop.{service}.{Area}Service.{verb}{Noun}",
    "com/shop/{service}/{Area}Service.java", "{stem}.java",
    "java.lang.Thread.run > java.util.concurrent.ThreadPoolExecutor$Worker.run > "
    "java.util.concurrent.ThreadPoolExecutor.runWorker > "
    "org.apache.coyote.http11.Http11Processor.service > "
    "org.apache.catalina.connector.CoyoteAdapter.service > "
    "org.apache.catalina.core.StandardHostValve.invoke > "
    + "".join("org.apache.catalina.core.ApplicationFilterChain.doFilter > "
              "org.apache.catalina.core.ApplicationFilterChain.internalDoFilter > "
              f"com.shop.kit.{name}Filter.doFilter > "
              for name in ("Trace", "Metrics", "Cors", "Token", "Quota"))
    + "org.springframework.web.servlet.DispatcherServlet.doDispatch > "
    "java.lang.reflect.Method.invoke",
    "java.util.zip.GZIPOutputStream.write > java.util.zip.Deflater.deflate > deflate_slow > "
    "longest_match",
    "start_thread > WorkerThread::run > G1EvacuateRegionsTask::work > "
    "G1ParScanThreadState::trim_queue_to_threshold",
    ("com.fasterxml.jackson.databind.ObjectMapper.writeValue > "
     "com.fasterxml.jackson.databind.ser.BeanSerializer.serialize > "
     "com.fasterxml.jackson.core.json.UTF8JsonGenerator.writeString",
     "java.util.HashMap.put > java.util.HashMap.putVal > java.util.HashMap.resize",
     "java.lang.String.format > java.util.Formatter.format > java.util.Formatter.parse",
     "java.util.regex.Matcher.find > java.util.regex.Matcher.search > "
     "java.util.regex.Pattern$Branch.match > java.util.regex.Pattern$Curly.match",
     "java.util.ArrayList.sort > java.util.TimSort.sort > java.util.TimSort.mergeLo",
     "org.postgresql.jdbc.PgStatement.execute > org.postgresql.core.PGStream.flush > "
     "sun.nio.ch.NioSocketImpl.write > sun.nio.ch.SocketDispatcher.write0",
     "java.lang.StringBuilder.append > java.util.Arrays.copyOf > jbyte_disjoint_arraycopy"))

PYTHON = Language(
    "python", "{Service}{Area}.{verb}_{noun}", "/srv/{service}/{area}.py",
    "/usr/lib/python3/{stem}.py",
    "<module> > Arbiter.run > Arbiter.spawn_worker > SyncWorker.run > SyncWorker.handle > "
    "SyncWorker.handle_request > Flask.__call__ > Flask.wsgi_app > Flask.full_dispatch_request > "
    "Flask.dispatch_request",
    "jsonify > dumps > JSONEncoder.encode > JSONEncoder.iterencode",
    "Thread._bootstrap > Thread.run > BatchSpanProcessor.worker > SpanExporter.export",
    ("Session.execute > Connection.execute > Connection._execute_context > "
     "DefaultDialect.do_execute",
     "Query.all > Result._allrows > instances > _instance > _populate_full",
     "loads > JSONDecoder.decode > JSONDecoder.raw_decode",
     "Logger.info > Logger._log > Logger.handle > StreamHandler.emit > Formatter.format",
     "Schema.dump > Schema._serialize > Field.serialize > get_value",
     "Redis.get > Redis.execute_command > Connection.read_response > SocketBuffer.readline",
     "urlencode > quote_plus > quote > quote_from_bytes"))

RUBY = Language(
    "ruby", "{Service}::{Area}#{verb}_{noun}", "/srv/{service}/app/{area}.rb",
    "/usr/lib/ruby/{stem}.rb",
    "Puma::ThreadPool#spawn_thread > Puma::Server#process_client > Puma::Request#handle_request > "
    "Rails::Engine#call > Rack::Sendfile#call > ActionDispatch::Executor#call > "
    "Rack::Runtime#call > ActionDispatch::RequestId#call > Rails::Rack::Logger#call > "
    "ActionDispatch::ShowExceptions#call > ActionDispatch::Cookies#call > Rack::Head#call > "
    "Rack::ETag#call > ActionDispatch::Journey::Router#serve > ActionController::Metal#dispatch > "
    "AbstractController::Base#process_action",
    "ActionView::Renderer#render > ActionView::Template#render > "
    "ActionView::OutputBuffer#<< > ERB::Util.html_escape",
    "Puma::Reactor#select_loop > NIO::Selector#select",
    ("ActiveRecord::Relation#load > ActiveRecord::Querying#find_by_sql > PG::Connection#exec",
     "ActiveRecord::Persistence#instantiate > ActiveModel::AttributeSet#fetch_value > Hash#fetch",
     "I18n.translate > I18n::Backend::Base#translate > I18n::Backend::Simple#lookup",
     "ActiveSupport::Cache::Store#fetch > ActiveSupport::Cache::Entry#value > Marshal.load",
     "ActiveSupport::Inflector#underscore > String#gsub",
     "Enumerable#sort_by > Array#each > Comparable#<",
     "JSON.generate > JSON::State#generate"))

NODE = Language(
    "nodejs", "{Service}{Area}.{verb}{Noun}", "/app/{service}/src/{area}.js",
    "/app/node_modules/{stem}.js",
    "parserOnHeadersComplete > parserOnIncoming > Server.emit > app.handle > "
    + "".join(f"next > Layer.handle > {name} > "
              for name in ("expressInit", "jsonParser", "requireToken"))
    + "Route.dispatch",
    "ServerResponse.json > stringify > JsonStringifier::Serialize",
    "(garbage collector)",
    ("Template.render > Context.lookup > escapeExpression > RegExpReplace",
     "Client.query > Connection.query > Socket.write > writeGeneric > writeBuffer",
     "Logger.info > Logger.write > asJson > asString",
     "cloneDeep > baseClone > baseClone > baseClone > assignValue",
     "Hmac.update > Hash.update > sha256_block_data_order",
     "DateTimeFormat.format > formatToParts > icu::SimpleDateFormat::format",
     "Buffer.from > fromString > fromStringFast > utf8Write"))

RUST = Language(
    "rust", "{service}::{area}::{verb}_{noun}", "/build/{service}/src/{area}.rs",
    "/rustc/library/{stem}.rs",
    "clone3 > start_thread > std::sys::thread::Thread::new::thread_start > "
    "tokio::runtime::blocking::pool::Inner::run > tokio::runtime::scheduler::worker::run > "
    "tokio::runtime::scheduler::worker::Context::run_task > tokio::runtime::task::raw::poll > "
    "hyper::proto::h1::dispatch::Dispatcher::poll_loop > tower::util::oneshot::Oneshot::poll",
    "rustls::conn::Writer::write > rustls::record_layer::RecordLayer::encrypt_outgoing > "
    "ring::aead::aes_gcm::seal > aesni_gcm_encrypt",
    "clone3 > start_thread > tokio::runtime::io::driver::Driver::turn > epoll_wait",
    ("serde_json::de::from_slice > serde_json::de::Deserializer::parse_any > "
     "serde_json::read::SliceRead::parse_str",
     "alloc::vec::Vec::push > alloc::raw_vec::finish_grow > realloc > _int_malloc",
     "hashbrown::map::HashMap::insert > core::hash::BuildHasher::hash_one > "
     "core::hash::sip::Hasher::write",
     "alloc::fmt::format > core::fmt::write > core::fmt::Formatter::pad",
     "regex::Regex::is_match > regex_automata::hybrid::search::find_fwd",
     "bytes::BytesMut::extend_from_slice > __memmove_avx_unaligned_erms",
     "core::slice::sort::merge_sort > core::slice::sort::insertion_sort_shift_left"))

CPP = Language(
    "cpp", "{service}::{Area}::{Verb}{Noun}", "/build/{service}/{area}.cc", "/usr/include/{stem}.h",
    "clone3 > start_thread > grpc::ThreadManager::WorkerThread::Run > "
    "grpc::ThreadManager::MainWorkLoop > grpc::Server::SyncRequestThreadManager::DoWork > "
    "grpc::Server::SyncRequest::Run > grpc::Server::SyncRequest::ContinueRunAfterInterception > "
    "grpc::internal::CatchingFunctionHandler > grpc::internal::RpcMethodHandler::RunHandler",
    "Eigen::internal::general_matrix_matrix_product::run > Eigen::internal::gebp_kernel::run",
    "clone3 > start_thread > grpc_core::Executor::ThreadMain > pollset_work > epoll_wait",
    ("google::protobuf::MessageLite::ParseFromString > "
     "google::protobuf::internal::TcParser::ParseLoop > google::protobuf::internal::VarintParse",
     "std::vector<std::pair<float, unsigned long>, std::allocator<std::pair<float, unsigned long>"
     ">>::_M_realloc_insert<float&, unsigned long&> > operator new > malloc",
     "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char>>::_M_append"
     " > __memmove_avx_unaligned_erms",
     "absl::StrCat > absl::numbers_internal::FastIntToBuffer",
     "std::__introsort_loop<float*, long, __gnu_cxx::__ops::_Iter_comp_iter<std::greater<float>>>"
     " > std::__adjust_heap<float*, long, float>",
     "expf32 > __expf_fma",
     "operator delete > free > _int_free"))
