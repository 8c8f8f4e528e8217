// Calls an operator's inference and tiling for Python. operators/host_library.py has the other side of these structs.
#include "cann/operator.h"
#include "guard.h"

using namespace ascend_sim::host;

namespace {

struct Sizes {
  const int64_t* sizes;
  uint64_t rank;
};

struct TensorRequest {
  uint64_t parameter;  // The outputs are numbered after the inputs.
  Sizes origin;
  Sizes storage;
  int32_t type;
  int32_t format;
  void* host_values;  // null for a tensor on the device
};

struct AttributeRequest {
  const void* value;
  int64_t count;  // -1 unless it is a list
};

struct Request {
  const char* type;
  uint64_t input_count;
  uint64_t output_count;
  const TensorRequest* tensors;
  uint64_t tensor_count;
  const AttributeRequest* attributes;
  uint64_t attribute_count;
  uint32_t skips_absent;
  uint32_t cube_cores;
  const char* chip;
};

const Request* current = nullptr;

void set_shape(gert::Shape& shape, const Sizes& given) {
  for (uint64_t axis = 0; axis < given.rank; ++axis) shape.AppendDim(given.sizes[axis]);
}

gert::Tensor tensor_of(const TensorRequest& given) {
  gert::StorageShape shape;
  set_shape(shape.MutableOriginShape(), given.origin);
  set_shape(shape.MutableStorageShape(), given.storage);
  const auto format = static_cast<ge::Format>(given.format);
  const auto type = static_cast<ge::DataType>(given.type);
  if (given.host_values) return {shape, {format, format, {}}, gert::kOnHost, type, given.host_values};
  return {shape, {format, format, {}}, gert::kOnDeviceHbm, type, device_address()};
}

class Node : public gert::ComputeNodeInfo {
 public:
  explicit Node(const Request& request) {
    current = &request;
    type = request.type;
    const TensorRequest* next = request.tensors;
    const TensorRequest* const end = next + request.tensor_count;
    for (uint64_t parameter = 0; parameter < request.input_count + request.output_count; ++parameter) {
      Tensors& side = parameter < request.input_count ? inputs : outputs;
      const size_t start = side.starts.emplace_back(side.all.size());
      for (; next != end && next->parameter == parameter; ++next) side.all.push_back(tensor_of(*next));
      const size_t count = side.counts.emplace_back(side.all.size() - start);
      if (count == 0 && !request.skips_absent) side.all.emplace_back();
      if (&side == &inputs) instances.emplace_back(start, count);
    }
    for (uint64_t index = 0; index < request.attribute_count; ++index) {
      const auto& [value, count] = request.attributes[index];
      attributes.values.push_back(count < 0 ? value : &lists_.emplace_back(value, count));
    }
  }

  std::vector<gert::Tensor> present_outputs() const {
    std::vector<gert::Tensor> present;
    for (const auto& output : outputs.all) {
      if (output) present.push_back(*output);
    }
    return present;
  }

 private:
  std::deque<gert::ContinuousVector> lists_;
};

Json described(const Line& line) {
  return line.number ? json_list(std::vector<Json>{json(line.file), json(line.number)}) : Json{"null"};
}

// This result says that the function refused the call.
const Json kRefused{"null"};

}  // namespace

extern "C" {

uint32_t ascend_sim_cube_cores() { return current->cube_cores; }
const char* ascend_sim_soc_name() { return current->chip; }

const char* ascend_sim_infer_shapes(const Request* request) {
  return guarded([&] {
    Node node(*request);
    gert::InferShapeContext context(&node);
    if (functions_of(request->type).infer_shape(&context) != ge::GRAPH_SUCCESS) return kRefused;
    return json_list(node.present_outputs(), [](const gert::Tensor& output) {
      const gert::Shape& shape = output.GetOriginShape();
      const size_t rank = std::min(shape.GetDimNum(), gert::Shape::kMaxDimNum);
      return json_list(std::vector<int64_t>(&shape[0], &shape[0] + rank));
    });
  });
}

const char* ascend_sim_infer_types(const Request* request) {
  return guarded([&] {
    Node node(*request);
    gert::InferDataTypeContext context(&node);
    if (functions_of(request->type).infer_data_type(&context) != ge::GRAPH_SUCCESS) return kRefused;
    return json_list(node.present_outputs(), [](const gert::Tensor& output) { return json(output.GetDataType()); });
  });
}

const char* ascend_sim_tile(const Request* request, void* data, uint64_t capacity) {
  return guarded([&] {
    Node node(*request);
    const Functions& functions = functions_of(request->type);
    std::shared_ptr<void> compile_info;
    if (functions.prepare_tiling) {
      compile_info = functions.new_compile_info();
      gert::TilingParseContext preparing(&node, compile_info.get());
      if (functions.prepare_tiling(&preparing) != ge::GRAPH_SUCCESS) return kRefused;
    }

    gert::TilingContext context(&node, compile_info.get(), {data, capacity});
    if (functions.tiling(&context) != ge::GRAPH_SUCCESS) return kRefused;
    const size_t count = context.GetWorkspaceNum();
    const size_t* workspaces = context.GetWorkspaceSizes(count);
    return json_object({
        {"key", context.GetTilingKey()},
        {"blocks", context.GetBlockDim()},
        {"workspaces", json_list(std::vector<size_t>(workspaces, workspaces + count))},
        {"data_size", context.GetRawTilingData()->GetDataSize()},
        {"key_line", described(context.key_line)},
        {"size_line", described(context.GetRawTilingData()->size_line)},
        {"needs_atomic", context.NeedAtomic()},
    });
  });
}
}
